"""Numbers as a report writes them."""

import math
import re
from collections.abc import Callable, Sequence
from decimal import ROUND_HALF_UP, Context, Decimal

from erplan.report.view import Entry

NOT_ESTIMABLE = "NE"
ESTIMATE_SHELL, P_SHELL = "x.xx (x.xx to x.xx)", "x.xxx"


def fixed(value: float, decimals: int) -> str:
    """Halves round away from zero, as in SAS."""
    if not math.isfinite(value):
        return NOT_ESTIMABLE
    rounded = Decimal(repr(float(value))).quantize(Decimal(1).scaleb(-decimals), ROUND_HALF_UP, Context(prec=400))
    return f"{rounded + 0:,f}"


def decimals_for(value: float, digits: int = 3) -> int:
    """The decimals that show a value to some significant digits."""
    return max(0, digits - 1 - math.floor(math.log10(abs(value)))) if value and math.isfinite(value) else 0


def number(value: float, digits: int = 3) -> str:
    return fixed(value, 0 if float(value).is_integer() else min(decimals_for(value, digits), 12))


def short(value: float) -> str:
    """To four digits, without trailing zeros, as for a time."""
    written = number(value, 4)
    return written.rstrip("0").removesuffix(".") if "." in written else written


def percent(share: float, decimals: int = 0) -> str:
    return f"{fixed(100 * share, decimals)}%" if math.isfinite(share) else NOT_ESTIMABLE


def count_with_percent(n: float, percentage: float) -> str:
    """As in `12 (14.0%)`. A count of none stands alone."""
    return f"{number(n)} ({fixed(percentage, 1)}%)" if n else "0"


def p_value(p: float) -> str:
    if p < 0.0001:
        return "<0.0001"
    decimals = 4 if p < 0.001 else 3
    while decimals < 8 and p != 0.05 and round(p, decimals) == 0.05:  # leave no doubt which side of 0.05 it is on
        decimals += 1
    return fixed(p, decimals)


def p_equals(p: float) -> str:
    return "p < 0.0001" if p < 0.0001 else f"p = {p_value(p)}"


def level(confidence: float) -> str:
    """As in `95%` and `97.5%`."""
    return f"{100 * confidence:.6g}%"


def estimate(entry: Entry, in_words: bool = False) -> str:
    """As in `1.25 (0.40 to 2.10)`, to the precision that the interval warrants."""
    value, lower, upper = entry["estimate"], entry["lower"], entry["upper"]
    if math.isnan(lower) and math.isnan(upper):
        return number(value)
    named = f"{level(entry.confidence)} CI " if in_words else ""
    width = upper - lower
    size = min(width, value) if lower > 0 else width  # a small ratio must not round to zero
    digits = 3 if width >= 0.3 else 2
    decimals = min(decimals_for(size, digits), 12)
    if not width > 0 or all(float(v).is_integer() for v in (value, lower, upper)):
        return f"{number(value)} ({named}{number(lower)} to {number(upper)})"
    return f"{fixed(value, decimals)} ({named}{fixed(lower, decimals)} to {fixed(upper, decimals)})"


def series(words: Sequence[str]) -> str:
    """As in `a, b and c`."""
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def capitalised(text: str) -> str:
    """For the start of a sentence. A word with a capital of its own (eGFR), an abbreviation alone (os), or a
    column's name (cd420, pfs_days) stays.
    """
    first_word = text.partition(" ")[0]
    is_a_word = first_word.islower() and not re.search(r"[\d_]", first_word)
    return text[:1].upper() + text[1:] if is_a_word and len(text) > 3 else text


def arm_name(label: str, opens: bool = False) -> str:
    """A label that is only a code becomes "arm 1", since "a harm of 1" would read as a size."""
    if not re.fullmatch(r"-?[\d.]+|true|false|Y|N", label):
        return label
    return f"Arm {label}" if opens else f"arm {label}"


def counted(count: float, noun: str) -> str:
    """As in `1 patient` and `1,200 patients`."""
    return f"1 {noun}" if count == 1 else f"{number(count)} {noun}s"


FILTERS: dict[str, Callable[..., str]] = {
    writer.__name__: writer
    for writer in (arm_name, counted, estimate, fixed, level, number, p_equals, p_value, percent, series, short)
}
