"""erplan runs clinical analysis plans."""
