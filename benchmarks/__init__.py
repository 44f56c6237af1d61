"""Our speed and memory beside other ways of running the same trials. Run `python -m benchmarks --help`."""
