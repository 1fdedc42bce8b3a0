"""Measures `guided` beside other engines. Run `python -m benchmarks --help`."""
