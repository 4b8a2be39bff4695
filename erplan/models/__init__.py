"""One statistical model to a file. A model takes arrays, and knows no plan and no kind of analysis."""
