"""A continuous outcome at several visits: the MMRM, and analyses that impute what is missing."""
