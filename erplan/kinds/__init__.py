"""One package for each kind of analysis. `base.Kind` says what a kind provides, and `registry` lists them."""
