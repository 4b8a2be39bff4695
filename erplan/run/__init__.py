"""The order of work, and the record of it."""
