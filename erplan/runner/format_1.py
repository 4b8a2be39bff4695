"""What erplan 0.1.0 left unsaid in the folders and locks that it wrote."""

import html
import re
from pathlib import Path

from erplan.errors import Refusal

# The markup that 0.1.0 put around each analysis's findings. It escaped all text, so no user's words can look like this.
_FINDINGS = re.compile(r'<div class="(?:finding|alert)">\s*<h3><a href="#analysis-([^"]+)">.*?</h3>(.*?)</div>', re.S)
_SENTENCE = re.compile(r"<p>(.*?)</p>", re.S)


def reported_findings(report: Path) -> dict[str, list[str]]:
    """A format 1 manifest holds no findings, so they are read from the report that was written with it."""
    try:
        page = report.read_text("utf-8")
    except (FileNotFoundError, UnicodeError):
        raise Refusal(f"{report} is missing or damaged, and it holds this run's findings. Restore it.") from None
    return {
        name: [html.unescape(sentence) for sentence in _SENTENCE.findall(paragraphs)]
        for name, paragraphs in _FINDINGS.findall(page)
    }
