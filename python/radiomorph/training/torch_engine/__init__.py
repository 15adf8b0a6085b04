"""A stand-in for ``caffe train`` on PyTorch: the same prototxts in, the same caffemodels out."""
