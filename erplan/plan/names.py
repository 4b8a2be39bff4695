"""The names of analyses. `for_each` turns `any` into `any.itt`, where what follows the dot may be any text."""

import re

from erplan.record import digest

MOST_ANALYSES = 500
LONGEST_NAME = 64
NAME = r"^\w[\w-]*$"

_PORTABLE = re.compile(r"[\w.-]*[\w-]")  # Windows drops a final dot
_FILE_NAME = re.compile(r".*\.(csv|docx|html|json|lock|pdf|rtf|runs|svg|toml)", re.IGNORECASE)


def declared_name(analysis: str) -> str:
    """The name of the plan's table that an analysis comes from."""
    return analysis.partition(".")[0]


def folder_name(analysis: str) -> str:
    """What an analysis's folder and its anchor in a page are called: by its name, wherever that is safe.

    Otherwise (`any.SEX = 'F'`, or `results.csv`) it is the name's letters and digits, and a hash to keep it distinct.
    """
    if _PORTABLE.fullmatch(analysis) and len(analysis) <= LONGEST_NAME and not _FILE_NAME.fullmatch(analysis):
        return analysis
    letters = re.sub(r"[^\w.-]+", "_", analysis)[:48].rstrip("_.")
    return f"{letters}-{digest(analysis)[:8]}"
