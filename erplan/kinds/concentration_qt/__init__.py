"""The concentration-QTc analysis of ICH E14, by the model of the scientific white paper (Garnett et al. 2018)."""
