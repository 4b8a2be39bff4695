"""The output folder. A run is assembled out of sight, and earlier results are moved aside, never overwritten."""

import itertools
import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from erplan import record
from erplan.errors import Refusal, listed

_UNFINISHED, _EARLIER, _JOURNAL = ".unfinished", "earlier-runs", "moving.json"


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.unfinished = path / _UNFINISHED
        self.draft = self.unfinished / "draft"

    @contextmanager
    def held(self, analyses: list[str]) -> Iterator[None]:
        """Keep other runs out, and refuse now whatever would stop the results from being written."""
        if _EARLIER in analyses:
            raise Refusal(f"analyses.{_EARLIER}: That name is the folder for earlier results. Choose another.")
        try:
            self.unfinished.mkdir(parents=True, exist_ok=True)
            guard = FileLock(self.unfinished / "held", blocking=False).acquire()
        except Timeout:
            raise Refusal(f"Another run is writing to {self.path}. Wait for it, or choose another folder.") from None
        except OSError as error:
            raise Refusal(f"{self.path} cannot be an output folder: {error.strerror}. Choose another.") from None
        try:
            with guard:
                self._finish_moving()
                fixed = [record.MANIFEST, record.RESULTS, record.REPORT, record.PLAN, record.LOCK]
                ours = {Path(name).parts[0] for name in self._earlier_files()}
                self._require_free([name for name in fixed + analyses if name not in ours])
                shutil.rmtree(self.draft, ignore_errors=True)
                self.draft.mkdir()
                yield
        finally:
            if not any(self.unfinished.glob("*.task")) and not (self.unfinished / _JOURNAL).exists():
                shutil.rmtree(self.unfinished, ignore_errors=True)
                with suppress(OSError):  # unless it is empty
                    self.path.rmdir()

    def drafted(self) -> list[str]:
        return sorted(path.relative_to(self.draft).as_posix() for path in self.draft.rglob("*") if path.is_file())

    def publish(self, keep_tasks: bool) -> None:
        """The manifest leaves first and arrives last, so a folder with one is whole."""
        old, new = self._earlier_files(), sorted(self.drafted(), key=lambda name: name == record.MANIFEST)
        self._require_free([name for name in new if name not in old])
        aside = next(f"{_EARLIER}/{k}" for k in itertools.count(1) if not (self.path / _EARLIER / str(k)).exists())
        moves = [(name, f"{aside}/{name}") for name in old] + [(f"{_UNFINISHED}/draft/{name}", name) for name in new]
        (self.unfinished / "journal").write_text(json.dumps(moves))
        (self.unfinished / "journal").replace(self.unfinished / _JOURNAL)
        try:
            self._finish_moving()
        except KeyboardInterrupt:
            self._finish_moving()
            raise
        for task in () if keep_tasks else self.unfinished.glob("*.task"):
            task.unlink()

    def _finish_moving(self) -> None:
        """Carry out the journal, which a killed run may have left half done."""
        if (journal := self.unfinished / _JOURNAL).exists():
            for names in json.loads(journal.read_text()):
                source, target = (self.path / name for name in names)
                if all(map(self._is_inside, (source, target))) and source.exists() and not target.exists():
                    target.parent.mkdir(parents=True, exist_ok=True)
                    source.rename(target)
                    with suppress(OSError):  # unless it is empty
                        source.parent.rmdir()
            journal.unlink()

    def _earlier_files(self) -> list[str]:
        try:
            names = [record.MANIFEST, *json.loads((self.path / record.MANIFEST).read_bytes())["outputs"]]
        except (OSError, ValueError, KeyError, TypeError):
            return []
        return [name for name in names if self._is_inside(self.path / name) and (self.path / name).is_file()]

    def _is_inside(self, path: Path) -> bool:
        return path.resolve().is_relative_to(self.path.resolve())

    def _require_free(self, names: list[str]) -> None:
        if taken := [name for name in names if (self.path / name).is_file()]:
            raise Refusal(
                f"{self.path} holds {listed(taken)}, which erplan did not write. Choose another output folder."
            )
