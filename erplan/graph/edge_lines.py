"""Reads a diagram from a plan's `edges`: lines such as `age, weight -> exposure -> response` and `a <-> b`."""

import re
from collections.abc import Iterable

from erplan.errors import Refusal
from erplan.graph.drawing import ARROWS, Drawing

_ARROW = re.compile(f"({'|'.join(ARROWS)})")
_COMMENT = re.compile(r"/\*.*?\*/|(?:^|(?<=\s))(?:#|//).*")  # within a word, # and // belong to a column's name
# Pieces of another arrow, or of dagitty's syntax. Taken into a name, they would make a node that was never meant.
_NOT_IN_A_NAME = re.compile(r"[<>→←↔;{}\r\n]|--|^[-=]|[-=]$| - |/\*|\*/|\[\s*(latent|selected|adjusted)")


def read(lines: Iterable[str]) -> Drawing:
    drawing = Drawing()
    for line in lines:
        _draw(line, drawing)
    for name in sorted(drawing.nodes):
        words = name.split()
        if len(words) > 1 and drawing.nodes.issuperset(words):
            raise Refusal(f"{name!r} is read as one node, but each word is a node too. Put a comma between two nodes.")
    return drawing


def _draw(line: str, drawing: Drawing) -> None:
    text = _COMMENT.sub(" ", line).strip()
    if line.strip() and not text:
        return
    parts = _ARROW.split(text)
    groups = [[name.strip() for name in part.split(",")] for part in parts[::2]]
    arrows = parts[1::2]
    for group in groups:
        if any(not name or _NOT_IN_A_NAME.search(name) for name in group):
            raise Refusal(
                f"{line!r} is not an edge. Write names joined by ->, <- or <->, as in 'age, sex -> y', with one such "
                "chain in each item of the list."
            )
        drawing.add(group)
    for left, arrow, right in zip(groups, arrows, groups[1:]):
        drawing.connect(left, arrow, right)
