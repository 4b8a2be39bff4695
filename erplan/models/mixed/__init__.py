"""Linear mixed models: one REML fit and one small-sample inference, for repeated measures and for random effects."""
