"""A commented plan for each kind of analysis."""

from importlib import resources
from pathlib import Path

from erplan.errors import Refusal, nearest
from erplan.files import write_file
from erplan.kinds.registry import KINDS


def write_starter(kind: str, path: Path) -> None:
    if kind not in KINDS:
        raise Refusal(f"{kind!r} is not a kind of analysis. {nearest(kind, KINDS)}")
    if path.exists():
        raise Refusal(f"{path} exists already. Move it, or choose another file with --out.")
    write_file(path, resources.files(f"erplan.kinds.{kind}").joinpath("starter.toml").read_bytes())
