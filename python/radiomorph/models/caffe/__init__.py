"""Caffe as an outside program: finding it, installing it, and reading its log."""
