"""Training: sample, split, augment, LMDB, solve, evaluate."""
