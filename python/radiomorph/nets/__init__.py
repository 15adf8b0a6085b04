"""A model on disk: prototxts, caffemodels and a manifest."""
