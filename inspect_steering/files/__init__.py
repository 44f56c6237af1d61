"""Reading and writing any file: paths, YAML and JSON, safe writes, output folders."""
