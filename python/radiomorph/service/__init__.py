"""The web service: a page and a JSON API over a store of sources, labels and models."""
