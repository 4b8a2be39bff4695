"""Longitudinal feature engineering, as polars expressions."""
