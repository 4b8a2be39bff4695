"""A plan as a document, before there are any data."""

from pathlib import Path

from erplan.errors import Refusal
from erplan.kinds.registry import parse
from erplan.plan.load import Source
from erplan.report.html import GENERATOR
from erplan.runner.lock import current_lock, identifications
from erplan.runner.pages import sap_page


def render_sap(plan: str | Path, out: str | Path = "sap.html") -> Path:
    """Write a plan as a readable statistical analysis plan with empty table shells, and return the file's path."""
    source, out = Source.of(plan), Path(out)
    parsed = parse(source.content)
    lock = current_lock(source, parsed)
    page = sap_page(parsed, lock, identifications(parsed, lock.choices if lock else {}))
    if out.exists() and f"{GENERATOR} sap".encode() not in out.read_bytes():
        raise Refusal(f"{out} exists, and is not a SAP that erplan rendered. Choose another file.")
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_text(page, "utf-8")
    return out
