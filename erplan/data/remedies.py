"""Lines of a plan that a refusal offers. Each can be pasted as it stands, whatever a name or a label holds."""

import json

from sqlglot import exp
from sqlglot.tokens import Tokenizer

from erplan.precision import SIGNIFICANT_DIGITS


def recode(name: str, old: str, new: str) -> str:
    return f"recode = {{ {_text(name)} = {{ {_text(old)} = {_text(new)} }} }}"


def levels(name: str) -> str:
    return f"levels = {{ {_text(name)} = [...] }}"


def event(name: str, value: str | float) -> str:
    """The outcome that a column has this value."""
    constant = exp.Literal.string(value).sql() if isinstance(value, str) else f"{value:.{SIGNIFICANT_DIGITS}g}"
    condition = f"{_column(name)} = {constant}"
    return f"outcome = {{ event = {_text(condition)} }}"


def where_known(name: str) -> str:
    condition = f"{_column(name)} IS NOT NULL"
    return f"where = {_text(condition)}"


def _text(text: str) -> str:
    """A TOML string. Between single quotes it needs no escapes, and otherwise JSON's escapes are also TOML's."""
    if '"' in text and "'" not in text and text.isprintable():
        return f"'{text}'"
    return json.dumps(text, ensure_ascii=False)


def _column(name: str) -> str:
    is_plain = name.isidentifier() and name.upper() not in Tokenizer.KEYWORDS
    return exp.to_identifier(name, quoted=not is_plain).sql()
