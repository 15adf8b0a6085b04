"""Files as users hold them, parsed once into plain arrays and records."""
