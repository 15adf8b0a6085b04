"""From views to classes: the vote, the cascade, the prior and likeness."""
