import pytest

from erplan.data.catalog import Catalog
from erplan.errors import Problems
from erplan.kinds.registry import parse
from erplan.plan.load import Source


@pytest.fixture
def read(tmp_path):
    """The data set `trial`, from a file's content, a frame, or (with None) a file that is there already."""

    def table(content, name="my trial.csv", others=None, **options):
        frames = dict(others or {})
        if isinstance(content, str | bytes):
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        elif content is not None:
            frames["trial"] = content
        data = {key: {} for key in frames} | {"trial": {"path": name, **options}}
        analyses = {"a": {"kind": "summary", "data": "trial", "variables": "arm"}}
        plan = parse(Source.of({"study": {"id": 1, "subject": "id"}, "data": data, "analyses": analyses}).content)
        problems = Problems()
        with problems.under(""):
            found = Catalog(plan, tmp_path, frames, problems).table("trial")
        problems.refuse()
        return found

    return table
