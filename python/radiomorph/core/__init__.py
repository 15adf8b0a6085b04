"""Errors, labels, statuses, atomic files and workers."""
