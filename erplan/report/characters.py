"""Users' text may hold characters that no page or terminal can."""

import re

# What XML 1.0 forbids (its production Char), and the other controls, which HTML forbids and a terminal would obey.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufdd0-\ufdef\ufffe\uffff]")


def printable(text: str) -> str:
    """The text with a space for each such character. Tabs and line feeds stay."""
    return _UNPRINTABLE.sub(" ", text)
