"""Reads dagitty's model code. No library for Python does. What dagitty 0.3 rejects is refused, comments apart.

    diagram    = "dag" [name] "{" statement* "}"
    statement  = name "=" name | name [attributes] | group | end (arrow end)+ [attributes]
    end        = name | group
    group      = "{" statement* "}"
    attributes = "[" (name ["=" name] [","])* "]"

A semicolon is a space. A name is in double quotes unless it has only ASCII letters, digits, _ and dots.
"""

import re
from dataclasses import dataclass

from erplan.errors import Refusal
from erplan.graph.drawing import ARROWS, Drawing

MOST_CHARACTERS = 1_000_000
MOST_NESTING = 20

_TOKEN = re.compile(
    r"""
      (?P<ignored>  [ \t\r\n;]+ | (?:\#|//)[^\r\n]* | /\*.*?\*/ )
    | (?P<quoted>   "(?: \\" | \\[\r\n]+ | [^"\x00-\x1f\x7f] )*+" )
    | (?P<symbol>   <->|->|<-(?!@)|[{}\[\]=,] )
    | (?P<plain>    -?[0-9A-Za-z_.]+ )
    | (?P<other>    \S{1,20} | . )
    """,
    re.VERBOSE | re.DOTALL,
)
_MARKS = {
    **dict.fromkeys(["exposure", "source", "e"], "exposure"),
    **dict.fromkeys(["outcome", "target", "o"], "outcome"),
    **dict.fromkeys(["latent", "unobserved", "l", "u"], "latent"),
    **dict.fromkeys(["adjusted", "a"], "adjusted"),
    **dict.fromkeys(["selected", "s"], "selected"),
}
_COORDINATES = {"pos": 2, "bb": 4}  # how many numbers a position and a bounding box have
_RESERVED = ("graph", "node")


@dataclass(frozen=True)
class _Token:
    kind: str  # a group of _TOKEN, or "end"
    text: str
    position: int


def read(code: str) -> Drawing:
    if len(code) > MOST_CHARACTERS:
        raise Refusal(f"The dagitty text is longer than {MOST_CHARACTERS:,} characters. Paste only the model code.")
    return _ModelCode(code.strip()).diagram()


class _ModelCode:
    """Has a method for each rule of the grammar."""

    def __init__(self, code: str) -> None:
        self.code = code
        self.drawing = Drawing()
        self._matches = (found for found in _TOKEN.finditer(code) if found.lastgroup != "ignored")
        self.token = self._next_token()

    def diagram(self) -> Drawing:
        if self.token.text.lower() != "dag" or self.code.endswith(";"):
            raise Refusal("The dagitty text must have the form dag { ... }. Paste the model code from dagitty.net.")
        self._advance()
        if self.token.kind == "plain" and re.fullmatch(r"\w+", self.token.text):
            self._advance()  # the diagram's own name
        self._group(depth=0)
        if self.token.kind != "end":
            raise self._unexpected("nothing more")
        return self.drawing

    def _group(self, depth: int) -> list[str]:
        """Every node that it mentions."""
        if depth > MOST_NESTING:
            raise Refusal(f"The dagitty text nests braces more than {MOST_NESTING} deep. Write the edges out.")
        self._expect("{")
        names: set[str] = set()
        while not self._accept("}"):
            names.update(self._statement(depth))
        return sorted(names)

    def _statement(self, depth: int) -> list[str]:
        if self.token.text == "{":
            return self._edges(self._group(depth + 1), depth)
        first = self._name()
        if self._accept("="):  # a setting of the whole diagram
            self._require_coordinates(first, self._name())
            return []
        if self.token.text in ARROWS:
            return self._edges(self._node(first), depth)
        attributes = self._attributes()
        if first == "graph":
            return []
        self.drawing.marks |= {(first, _MARKS[attribute]) for attribute in attributes if attribute in _MARKS}
        return self._node(first)

    def _edges(self, left: list[str], depth: int) -> list[str]:
        if self.token.text not in ARROWS:  # a group on its own
            return left
        names = list(left)
        while self.token.text in ARROWS:
            arrow = self._advance().text
            right = self._group(depth + 1) if self.token.text == "{" else self._node(self._name())
            self.drawing.connect(left, arrow, right)
            names += right
            left = right
        marks = [attribute for attribute in self._attributes() if len(attribute) > 1 and attribute in _MARKS]
        if marks:
            raise Refusal(
                f"In the dagitty text, [{marks[0]}] follows an edge, where it marks no node. Mark the node on a line "
                f"of its own, as in x [{marks[0]}]."
            )
        return names

    def _node(self, name: str) -> list[str]:
        if not name or name in _RESERVED:
            raise Refusal(f"dagitty allows no node to be named {name!r}. Rename it.")
        self.drawing.add([name])
        return [name]

    def _attributes(self) -> list[str]:
        names: list[str] = []
        if not self._accept("["):
            return names
        while not self._accept("]"):
            name = self._name()
            value = self._name(may_be_negative=True) if self._accept("=") else ""
            if name not in _MARKS and len(name) > 1 and name.lower() in _MARKS:
                raise Refusal(f"dagitty ignores the mark [{name}]. Write [{name.lower()}].")
            self._require_coordinates(name, value)
            self._accept(",")
            names.append(name)
        return names

    def _name(self, may_be_negative: bool = False) -> str:
        if self.token.kind == "quoted":
            within_quotes = self._advance().text[1:-1]
            return re.sub(r"\\[\r\n]+", "", within_quotes).replace('\\"', '"')
        # dagitty would read il-6 as two nodes, il and -6.
        if self.token.kind == "plain" and (may_be_negative or not self.token.text.startswith("-")):
            return self._advance().text
        raise self._unexpected("a name")

    def _require_coordinates(self, attribute: str, value: str) -> None:
        count = _COORDINATES.get(attribute)
        if count and not re.fullmatch(",".join([r"\s*-?[0-9.]+(?:e-?\d+)?\s*"] * count), value):
            raise Refusal(f"In the dagitty text, {attribute}={value!r:.40} is not {count} numbers. Remove it.")

    def _accept(self, symbol: str) -> bool:
        if self.token.text != symbol:
            return False
        self._advance()
        return True

    def _expect(self, symbol: str) -> None:
        if not self._accept(symbol):
            raise self._unexpected(symbol)

    def _advance(self) -> _Token:
        """Returns the token in hand, and takes the next."""
        passed = self.token
        self.token = self._next_token()
        return passed

    def _next_token(self) -> _Token:
        found = next(self._matches, None)
        if found is None:
            return _Token("end", "", len(self.code))
        return _Token(found.lastgroup or "other", found[0], found.start())

    def _unexpected(self, wanted: str) -> Refusal:
        line = self.code.count("\n", 0, self.token.position) + 1
        if self.token.kind == "end":
            return Refusal("The dagitty text ends before its brackets are closed. Paste the whole model code again.")
        if self.token.text == ",":
            advice = "dagitty has no lists with commas: write z -> {x y}."
        elif self.token.text == "[":
            advice = "Mark each node on a line of its own, as in x [latent]."
        else:
            advice = (
                "A DAG joins names with ->, <- and <-> only. A name needs double quotes unless it has only ASCII "
                "letters, digits, _ and dots; and every quote, bracket and /* must be closed."
            )
        return Refusal(f"Line {line} of the dagitty text has {self.token.text!r:.40} where {wanted} belongs. {advice}")
