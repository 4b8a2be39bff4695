"""Refuses a comparison of text that would silently select the wrong rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from erplan.data import columns
from erplan.errors import Refusal, listed, nearest

# A column that holds only terms of one list could have held any other. The long lists are CDISC's controlled terms for
# severity, an event's outcome, and the action taken.
_VOCABULARIES = (
    {"Y", "N", "U", "NA"},
    {"YES", "NO"},
    {"F", "M", "U"},
    {"FEMALE", "MALE"},
    {"MILD", "MODERATE", "SEVERE"},
    {
        "FATAL",
        "NOT RECOVERED/NOT RESOLVED",
        "RECOVERED/RESOLVED",
        "RECOVERED/RESOLVED WITH SEQUELAE",
        "RECOVERING/RESOLVING",
        "UNKNOWN",
    },
    {
        "DOSE INCREASED",
        "DOSE NOT CHANGED",
        "DOSE RATE REDUCED",
        "DOSE REDUCED",
        "DRUG INTERRUPTED",
        "DRUG WITHDRAWN",
        "NOT APPLICABLE",
        "UNKNOWN",
    },
)
_NUMBER_OR_DATE = rf"^[\d.,+-]+$|^\d\d?[./ -]?\w+[./ -]?\d+$|{columns.DATE_LIKE}"


@dataclass(frozen=True)
class KnownText:
    """The distinct values that some text takes in the whole data set. The series is named as the plan writes it."""

    values: pl.Series
    has_blanks: bool

    def require_held(self, wanted: Sequence[str]) -> None:
        """For `x = 'a'` and `x IN ('a', 'b')`: each text must be one that x can hold, in its only spelling."""
        blank_is_wanted = "" in wanted
        wanted = [text for text in wanted if text]
        if self._variants:
            spellings = columns.folded(pl.Series(wanted, dtype=pl.String))
            columns.require_one_spelling(self.values.filter(columns.folded(self.values).is_in(spellings.implode())))
        never = [text for text in wanted if not self._can_hold(text, blank_is_wanted)]
        if never:
            raise Refusal(*(self._never_holds(text) for text in never[:10]))

    def require_match_in_this_case(self, pattern: str, matches: Callable[[pl.Series, str], pl.Series]) -> None:
        """For LIKE and its kin. A pattern may match nothing, but must not miss values only by their spelling."""
        as_written = matches(self.values, pattern)
        in_any_case = matches(self.values.str.to_lowercase(), pattern.lower())
        if in_any_case.any() and not as_written.any():
            raise Refusal(
                f"{pattern!r} matches no value of {self.values.name}, but would match "
                f"{listed(self.values.filter(in_any_case), 3)} in another letter case. Correct it, or use ILIKE."
            )
        if self._variants:
            spellings = columns.folded(self.values)
            matched = spellings.filter(as_written).implode()
            missed = spellings.filter(~as_written).implode()
            columns.require_one_spelling(self.values.filter(spellings.is_in(matched) & spellings.is_in(missed)))

    def require_one_spelling(self) -> None:
        if self._variants:
            columns.require_one_spelling(self.values)

    def require_alphabetical(self) -> None:
        """For < and >: text that spells numbers or dates would be ordered wrongly."""
        if self.values.str.contains(_NUMBER_OR_DATE).any():
            raise Refusal(
                f"{self.values.name} is text ({listed(self.values, 3)}), so it would be ordered letter by letter. "
                "Compare it with a number without quotes; or, for dates, give their format under `dates`."
            )

    @cached_property
    def _variants(self) -> bool:
        """Whether some value has a second spelling."""
        return columns.folded(self.values).is_duplicated().any()

    @cached_property
    def _held(self) -> frozenset[str]:
        return frozenset(self.values)

    def _can_hold(self, text: str, blank_is_wanted: bool) -> bool:
        if text in self._held or not self._held:
            return True
        if text.upper() in ("N", "NO") and self.has_blanks and not blank_is_wanted:
            return False  # this flag says "no" by a blank, which = 'N' would miss
        for vocabulary in _VOCABULARIES:
            for style in (str.upper, str.lower, str.capitalize, str.title):
                if {text, *self._held} <= {style(term) for term in vocabulary}:
                    return True
        return False

    def _never_holds(self, text: str) -> str:
        blanks = " A blank is written ''." if self.has_blanks else ""
        return (
            f"{self.values.name} never holds {text!r}, so this would select the wrong rows. "
            f"{nearest(text, self.values)}{blanks} If it is a value that did not occur, list it under the data set's "
            "`levels`."
        )
