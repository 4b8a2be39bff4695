"""Decides whether a covariate is a number or a category, where the plan does not say."""

import re

import polars as pl

from erplan.data import columns
from erplan.errors import Refusal, listed

# More distinct values than these are more likely measurements, dates or identifiers than groups. They were chosen
# above the usual numbers of sites, of codes and of doses; past them the plan is asked, so no result rests on them.
MOST_UNDECLARED_LEVELS = 50
MOST_UNDECLARED_CODES = 20  # text that holds only digits, such as 007
MOST_UNDECLARED_AMOUNTS = 10  # text such as 71.5 kg

DECLARE_CATEGORY = "If it really is a category, list it under the data set's `categorical`."

_PLACE = r"site|cent(?:re|er)|region|country|strat(?:um|a)?"
# Each of these surely means a site only before a word for a code. Alone, `hospital` may be a count of days.
_PERHAPS_A_PLACE = r"hosp(?:ital)?|clinic|inst(?:itution)?|investigator|ctr|cntr|cntry|ctry"
_KIND_OF_PLACE = r"study|trial|clinical|pool(?:ed)?|p|geo|geographic(?:al)?|world|rand(?:omi[sz]ation)?|inv"
_CODE = r"id|no|nr|num|number|cd|code|gr|grp|group|pool(?:ed)?|cat|factor"
# With the endings of CDISC's names: SITEGR1, REGION1N, COUNTRYN, STRATARN, STRAT2V.
_PLACE_CODE = re.compile(
    rf"(?:{_KIND_OF_PLACE})?(?:(?:{_PLACE})(?:{_CODE})?|(?:{_PERHAPS_A_PLACE}|inv)(?:{_CODE}))\d*[rv]?n?"
)
_MENTIONS_A_PLACE = re.compile(rf"(?:{_PLACE}).*|.*(?:{_PLACE})(?:{_CODE})?n?")
# Words that only look so. Those that end in "site" are English, or French without their accent (obesite, visite).
_ORDINARY_WORD = re.compile(
    r"(?:site|cent(?:re|er)|region)s|cent(?:re|er)(?:d|ed|ing)|centrer|regional|strateg\w*|\w*(?:sub|admini|regi)strat"
    r"|\w*(?:para|o|qui|vi|den|ten|obe|ver|ces|off|on|web)site\w*|(?:con|epi|ec)cent(?:re|er)"
)


def text_is_category(column: pl.Series, unfiltered: pl.Series, is_factor: bool) -> bool:
    """False where text was meant as numbers, even if some of it cannot be read as such."""
    distinct = column.drop_nulls().unique()
    if distinct.str.contains(columns.NUMBER).all():
        if not is_factor and not unfiltered.str.contains(columns.NUMBER).all():
            return False  # the words that made it text, such as <LLOQ, were filtered out
        most = MOST_UNDECLARED_LEVELS if is_factor or names_a_site(column.name) else MOST_UNDECLARED_CODES
    elif distinct.str.contains(columns.NUMBER_LIKE).any():
        return False
    elif distinct.str.contains(f"{columns.WITH_UNIT}|{columns.DATE_LIKE}").all():
        most = MOST_UNDECLARED_AMOUNTS
    else:
        most = MOST_UNDECLARED_LEVELS
    if len(distinct) > most:
        raise Refusal(
            f"{column.name!r} is text with {len(distinct)} values, such as {listed(distinct.sort(), 3)}. If it is a "
            f"number, derive one from it, as in CAST(REPLACE({column.name}, 'kg', '') AS DOUBLE); if a date, give its "
            f"format under `dates`. {DECLARE_CATEGORY}"
        )
    return True


def numbers_are_sites(numbers: pl.Series) -> bool | None:
    """Whether numbers are the codes of sites, centres, regions, countries or strata. None where that is in doubt.

    Fitted as a slope, such codes give a wrong estimate that looks like any other.
    """
    distinct = numbers.drop_nulls().unique()
    are_whole = (distinct == distinct.round()).all()
    if names_a_site(numbers.name):
        are_codes = are_whole and (distinct >= 0).all() and len(distinct) <= MOST_UNDECLARED_LEVELS
        return True if are_codes else None
    has_a_slope_to_doubt = are_whole and len(distinct) > 2  # through two values, a line assumes nothing
    if has_a_slope_to_doubt and _may_name_a_site(numbers.name):
        return None
    return False


def ask_about_sites(numbers: pl.Series) -> Refusal:
    found = columns.levels(numbers)
    return Refusal(
        f"{numbers.name!r} is named like a site, centre, region, country or stratum, and holds {len(found)} numbers "
        f"({listed(found, 3)}). Codes must not be fitted as a slope. If they are codes, list the column under the data "
        "set's `categorical`; if they are quantities, under its `numeric`."
    )


def names_a_site(name: str) -> bool:
    """SITEID, SITEGR1, strat, HOSPNUM, pooled_centre."""
    letters = re.sub(r"[\W_]", "", name.lower())
    return bool(_PLACE_CODE.fullmatch(letters))


def _may_name_a_site(name: str) -> bool:
    """site_size, tumourSite, METSITE and hosp; but not parasite, composite, strategy or n_sites."""
    words = [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]
    if re.fullmatch(_PERHAPS_A_PLACE, "".join(words)):
        return True
    return any(_MENTIONS_A_PLACE.fullmatch(word) and not _ORDINARY_WORD.fullmatch(word) for word in words)
