"""A radio sky whose truth is known, for training, tests and benchmarks."""
