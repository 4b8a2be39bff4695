"""Prose for the report comes from templates, so that it can be read and corrected as prose."""

import re
from functools import cached_property
from pathlib import Path
from typing import Any

import jinja2

from erplan.report import numbers


class Sentences:
    """The macros of a Jinja file that lies beside a module. A blank line in a macro ends a paragraph.

    The writers of `erplan.report.numbers` are filters, as in `{{ entry | estimate }}` and `{{ p | p_equals }}`.
    The text is plain: HTML and RTF each escape it.
    """

    def __init__(self, module_file: str, name: str = "sentences.j2") -> None:
        self._path = Path(module_file).with_name(name)

    def paragraphs(self, macro: str, **values: Any) -> list[str]:
        text = getattr(self._macros, macro)(**values)
        paragraphs = (" ".join(paragraph.split()) for paragraph in re.split(r"\n[ \t]*\n", text))
        return [paragraph for paragraph in paragraphs if paragraph]

    def text(self, macro: str, **values: Any) -> str:
        """A macro of one paragraph, such as a caption or a note."""
        return " ".join(self.paragraphs(macro, **values))

    @cached_property
    def _macros(self) -> Any:
        environment = jinja2.Environment(
            loader=jinja2.FileSystemLoader(self._path.parent),
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        environment.filters |= numbers.FILTERS
        return environment.get_template(self._path.name).module
