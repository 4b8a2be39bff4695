"""Estimates, intervals, tests and multiplicity. Nothing here knows a model."""
