"""The output folder. A run is assembled out of sight, and earlier results are moved aside, never overwritten."""

import itertools
import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from erplan import record
from erplan.errors import Refusal, listed
from erplan.files import write_file, writing
from erplan.record import Manifest

UNFINISHED = ".unfinished"
EARLIER = "earlier-runs"


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.unfinished = path / UNFINISHED
        self._draft = self.unfinished / "draft"
        self._journal = self.unfinished / "moving.json"

    @contextmanager
    def held(self, subfolders: list[str], blinded: bool) -> Iterator[None]:
        """Keep other runs out, and refuse now whatever would stop the results from being written."""
        if EARLIER in subfolders:
            raise Refusal(f"analyses.{EARLIER}: That name is the folder for earlier results. Choose another.")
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
                fixed = [record.MANIFEST, record.RESULTS, record.REPORT, record.DOCUMENT, record.PLAN, record.LOCK]
                ours = {Path(name).parts[0] for name in self._earlier_files()}
                self._require_free([name for name in fixed + subfolders if name not in ours])
                shutil.rmtree(self._draft, ignore_errors=True)
                if blinded:
                    self._require_no_results()
                yield
        finally:
            self._tidy()

    def publish(self, files: Mapping[str, bytes], keep_tasks: bool) -> None:
        """The manifest leaves first and arrives last, so a folder with one is whole."""
        old = self._earlier_files()
        new = sorted(files, key=lambda name: name == record.MANIFEST)
        self._require_free([name for name in new if name not in old])
        for name in new:
            with writing(self.path / name):
                (self._draft / name).parent.mkdir(parents=True, exist_ok=True)
                (self._draft / name).write_bytes(files[name])
        aside = next(f"{EARLIER}/{k}" for k in itertools.count(1) if not (self.path / EARLIER / str(k)).exists())
        moves = [(name, f"{aside}/{name}") for name in old]
        moves += [(f"{UNFINISHED}/{self._draft.name}/{name}", name) for name in new]
        write_file(self._journal, json.dumps(moves).encode())
        try:
            self._finish_moving()
        except KeyboardInterrupt:
            self._finish_moving()
            raise
        if not keep_tasks:
            for task in self._tasks():
                task.unlink()

    def _finish_moving(self) -> None:
        """Carry out the journal, which a killed run may have left half done."""
        if not self._journal.exists():
            return
        for names in json.loads(self._journal.read_text()):
            source, target = (self.path / name for name in names)
            if self._is_inside(source) and self._is_inside(target) and source.exists() and not target.exists():
                with writing(target):
                    target.parent.mkdir(parents=True, exist_ok=True)
                    source.rename(target)
                with suppress(OSError):  # unless it is empty
                    source.parent.rmdir()
        self._journal.unlink()

    def _tidy(self) -> None:
        """Leave only what a later run needs in order to resume, and no folder at all if nothing was written."""
        if self._journal.exists():
            return
        shutil.rmtree(self._draft, ignore_errors=True)
        if not self._tasks():
            shutil.rmtree(self.unfinished, ignore_errors=True)
            with suppress(OSError):  # unless it is empty
                self.path.rmdir()

    def _tasks(self) -> list[Path]:
        return list(self.unfinished.glob("*.task"))

    def _earlier_files(self) -> list[str]:
        try:
            names = [record.MANIFEST, *json.loads((self.path / record.MANIFEST).read_bytes())["outputs"]]
        except (OSError, ValueError, KeyError, TypeError):
            return []
        return [name for name in names if self._is_inside(self.path / name) and (self.path / name).is_file()]

    def _is_inside(self, path: Path) -> bool:
        return path.resolve().is_relative_to(self.path.resolve())

    def _require_free(self, names: list[str]) -> None:
        taken = [name for name in names if (self.path / name).is_file()]
        if taken:
            raise Refusal(
                f"{self.path} holds {listed(taken)}, which erplan did not write. Choose another output folder."
            )

    def _require_no_results(self) -> None:
        """A folder that is marked as blinded gets passed around, so it must hold no real results, however deep."""
        runs = {path.parent for name in (record.MANIFEST, record.RESULTS) for path in self.path.rglob(name)}
        if self._tasks() or not all(map(_is_masked, runs)):
            raise Refusal(
                f"{self.path} holds results that may be unblinded, which a blinded run must not lie beside. Choose "
                "another output folder."
            )


def _is_masked(run: Path) -> bool:
    """The blinded runs of format 1 only shuffled the arms, and may show real results."""
    try:
        manifest = record.opened(Manifest, run / record.MANIFEST)
    except Refusal:
        return False
    return manifest.blinded and manifest.format > 1
