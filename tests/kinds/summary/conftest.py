import html
import re

import pytest

# Eight patients, of whom the last two are outside the safety population.
PATIENTS = {
    "id": list("abcdefgh"),
    "arm": list("PPPTTTPT"),
    "SAFFL": list("YYYYYYNN"),
    "days": [100, 200, 300, 50, 100, 150, 0, 0],
}


@pytest.fixture
def summary(run):
    """Runs one summary of the safety population by arm. `rows` is its data, and `ae` its events."""

    def analysis(rows=None, ae=None, patients=None, sources=None, blinded=False, **keys):
        frames = {"adsl": PATIENTS | (patients or {}), "rows": rows, "ae": ae}
        frames = {name: frame for name, frame in frames.items() if frame is not None}
        keys = {"kind": "summary", "population": "safety", "by": "arm"} | keys
        if ae is not None:
            keys["events"] = {"data": "ae"} | keys.get("events", {})
        if rows is not None:
            keys["data"] = "rows"
        plan = {
            "study": {"id": "test", "subject": "id", "subjects": "adsl"},
            "data": {name: (sources or {}).get(name, {}) for name in frames},
            "populations": {"safety": "SAFFL = 'Y'"},
            "analyses": {"a": {key: value for key, value in keys.items() if value is not None}},
        }
        ran = run(plan, data=frames, blinded=blinded)
        ran.frames = frames
        ran.shown = _rows_of(ran.output.report.read_text())
        return ran

    return analysis


def _rows_of(page):
    """Each row of the report's tables, as its cells joined by bars."""
    rows = re.findall(r"<tr.*?</tr>", page.partition('id="record"')[0], re.S)
    cells = (re.findall(r"<t[dh][^>]*>(.*?)</t[dh]>", row, re.S) for row in rows)
    return ["|".join(" ".join(html.unescape(cell).split()) for cell in row) for row in cells]
