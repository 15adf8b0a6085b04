"""Labelled and simulated sources, their splits and their augmentation."""
