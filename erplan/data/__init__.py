"""Readers, populations and the checked analysis frame."""
