"""Who benefits from treatment."""
