"""How the outcome changes with exposure."""
