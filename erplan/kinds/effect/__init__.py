"""The effect of each arm against control."""
