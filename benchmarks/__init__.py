"""Commands that reproduce the figures in the docs. Each takes `--help`.

`benchmarks` times trials and training, and `benchmarks.loads` the engine. `benchmarks.detector` scores a trained
detector, and `benchmarks.reader` the reading of replies. A "side" is one way of doing the work that is timed.
"""
