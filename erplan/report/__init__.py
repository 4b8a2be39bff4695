"""From an output folder to HTML, figures and RTF. No statistic is computed here."""
