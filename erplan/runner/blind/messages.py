"""A message without the numbers and values that came from the data."""

import re
from collections.abc import Iterator, Mapping, Set
from typing import Any

from erplan.plan.schema import Plan

_HIDDEN = "xx"
_NOTE = "(This run is blinded, so xx stands for what may come from the data.)"

# Quoted text, as `repr` writes it; or a word with a digit in it, which includes every number.
_PART = re.compile(r"""(?<!\w)'(?:[^'\\]|\\.)*'(?!\w)|"[^"]*'[^"]*"|[-+]?\w*\d(?:[\w.,+-]*\w)?""")
# How many values a message lists is a count too, and so is whether its noun is plural.
_SEVERAL = re.compile(rf"{_HIDDEN}(?:[, ]+{_HIDDEN})*(?: and {_HIDDEN} more)?")
_COUNTED = re.compile(rf"\b{_HIDDEN} (patient|row|event)s?\b")


def masked_message(text: str, known: Set[str]) -> str:
    """`known` are the texts that may be shown: those of the plan, and the names of columns and arms."""

    def shown(part: re.Match[str]) -> str:
        return part[0] if _is_known(part[0], known) else _HIDDEN

    masked = _PART.sub(shown, text)
    if masked == text:
        return text
    masked = _COUNTED.sub(rf"{_HIDDEN} \1s", _SEVERAL.sub(_HIDDEN, masked))
    return f"{masked} {_NOTE}"


def plan_texts(plan: Plan) -> set[str]:
    """The plan's names and texts, and the words and quoted values within them."""
    texts = set(_texts(plan.meaning()))
    inner = (re.findall(r"(?<=')[^']*(?=')|[^\W\d]\w*", text) for text in texts)
    return texts.union(*inner)


def _is_known(part: str, known: Set[str]) -> bool:
    """A bare number is never shown, since it might equal one in the plan by chance."""
    text = part[1:-1] if part[0] in "'\"" else part
    if not re.search(r"[^\W\d]", text):
        return False
    # erplan puts a label before a condition, and a folder before a path.
    endings = (text[start.end() :] for start in re.finditer(r": |[/\\]", text))
    return text in known or any(ending in known for ending in endings)


def _texts(keys: Any) -> Iterator[str]:
    if isinstance(keys, str):
        yield keys
    elif isinstance(keys, Mapping):
        yield from keys
        yield from _texts(list(keys.values()))
    elif isinstance(keys, list):
        for item in keys:
            yield from _texts(item)
