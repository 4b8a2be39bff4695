"""Comparisons of numbers, dates and text."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import polars as pl
from sqlglot import exp

from erplan.data import columns
from erplan.data.expressions import text
from erplan.data.expressions.functions import are_equal
from erplan.data.expressions.misspellings import KnownText
from erplan.data.expressions.operands import Operand, alike


@dataclass(frozen=True)
class Comparer:
    """`known` gives the values that an operand's text can take, or None where they cannot be judged.

    With `blank_is_text` a blank compares as '', as in SAS. Otherwise it is unknown, unless compared with ''.
    """

    known: Callable[[Operand], KnownText | None]
    blank_is_text: bool

    def equal(self, a: Operand, b: Operand) -> pl.Series:
        self.check_equality(a, b)
        return are_equal(*self._comparable([a, b]))

    def less(self, a: Operand, b: Operand) -> pl.Series:
        """a < b, which is false where the two are equal to 12 digits."""
        smaller, larger = self._comparable([a, b])
        if smaller.dtype == pl.String:
            self.check_order([a, b])
        return (smaller < larger) & ~are_equal(smaller, larger)

    def among_texts(self, a: Operand, choices: Sequence[str]) -> pl.Series:
        """a IN (choices), for a list of quoted text."""
        wanted = [_padless(choice) for choice in choices]
        known = self.known(a)
        if known:
            known.require_held(wanted)
        return self._text(a, self.blank_is_text or "" in wanted).is_in(wanted)

    def like(self, a: Operand, pattern: str, ignore_case: bool) -> pl.Series:
        known = self.known(a)
        if known and not ignore_case:
            if "%" in pattern or "_" in pattern:
                known.require_match_in_this_case(pattern, lambda values, form: text.like(values, form, False))
            else:
                known.require_held([pattern])
        return text.like(a.as_text(self.blank_is_text), pattern, ignore_case)

    def check_equality(self, a: Operand, b: Operand) -> None:
        for one, other in ((a, b), (b, a)):
            known = self.known(one)
            if known and other.quoted is not None:
                known.require_held([_padless(other.quoted)])
            elif known and other.is_text:
                known.require_one_spelling()

    def check_order(self, operands: Sequence[Operand]) -> None:
        for operand in operands:
            known = self.known(operand)
            if known:
                known.require_one_spelling()
                known.require_alphabetical()

    def check_affix(self, a: Operand, affix: Operand, matches: Callable[[pl.Series, pl.Series], pl.Series]) -> None:
        """For STARTS_WITH and ENDS_WITH."""
        known = self.known(a)
        if known and affix.quoted is not None:
            known.require_match_in_this_case(affix.quoted, lambda values, form: matches(values, pl.Series([form])))

    def _comparable(self, operands: Sequence[Operand]) -> list[pl.Series]:
        operands = alike(operands)
        if not operands[0].is_text:
            return [operand.values for operand in operands]
        with_blank = any(operand.quoted is not None and not operand.quoted.strip() for operand in operands)
        return [self._text(operand, self.blank_is_text or with_blank) for operand in operands]

    @staticmethod
    def _text(operand: Operand, blank_is_text: bool) -> pl.Series:
        """Without padding, which SAS ignores too. A column has lost its own on reading."""
        if operand.quoted is not None:
            return pl.Series([_padless(operand.quoted)])
        values = operand.as_text(blank_is_text)
        return values if isinstance(operand.node, exp.Column) else values.str.strip_chars()


def _padless(quoted: str) -> str:
    return columns.composed(quoted).strip()
