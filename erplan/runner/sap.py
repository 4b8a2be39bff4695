"""A plan as a document, before there are any data."""

from pathlib import Path

from erplan.errors import Refusal
from erplan.files import write_file, writing
from erplan.kinds.registry import parse
from erplan.plan.load import Source
from erplan.report.html import GENERATOR
from erplan.runner.lock import as_locked, identifications
from erplan.runner.pages import sap_page


def render_sap(plan: str | Path, out: str | Path = "sap.html") -> Path:
    """Write a plan as a readable statistical analysis plan with empty table shells, and return the file's path."""
    source = Source.of(plan)
    parsed, lock = as_locked(source, parse(source.content))
    page = sap_page(parsed, lock, identifications(parsed, lock.choices if lock else {}))
    out = Path(out)
    if out.is_dir() or (out.is_file() and f"{GENERATOR} sap".encode() not in out.read_bytes()):
        raise Refusal(f"{out} exists, and is not a SAP that erplan rendered. Choose another file.")
    with writing(out):
        out.parent.mkdir(parents=True, exist_ok=True)
    write_file(out, page)
    return out
