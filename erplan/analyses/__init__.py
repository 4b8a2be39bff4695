"""One package for each kind of analysis: its plan options in, result rows out."""
