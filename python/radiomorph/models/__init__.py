"""Manifests, prototxts, caffemodels, the engines that run them, and finding Caffe."""
