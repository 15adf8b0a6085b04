"""Whole surveys: mosaic → patch → islands → groups → galaxies → merge, joined up by run.py."""
