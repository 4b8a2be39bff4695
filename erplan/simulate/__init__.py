"""Trial generators with known truth."""
