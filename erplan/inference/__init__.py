"""Scores, tests, intervals and resampling."""
