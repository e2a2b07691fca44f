"""Timings, outside the tests. Run `make bench`, or `python -m benchmarks --help`."""
