"""The causal diagram and its adjustment sets. Nothing here sees data."""
