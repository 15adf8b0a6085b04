"""Real truth for association: astronomers' groups, and real noise."""
