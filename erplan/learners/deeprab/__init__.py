"""DeepRAB: a selection layer and a small network, beside a sparse skip path."""
