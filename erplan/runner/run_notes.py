"""The notes beside a lock: a line for each unblinded run. They are a file apart, so that a run alters no lock."""

from collections.abc import Iterable
from pathlib import Path

from erplan.errors import Refusal
from erplan.files import write_file
from erplan.record import Lock, Unblinding, now
from erplan.version import VERSION

SUFFIX = ".runs"
_HEADING = "# erplan notes here each unblinded run of the locked plan. Keep this file beside the lock.\n"


def start_notes(plan: Path) -> None:
    if not plan.with_suffix(SUFFIX).exists():
        write_file(plan.with_suffix(SUFFIX), _HEADING.encode())


def note_run(plan: Path, lock: Lock, analyses: Iterable[str], out: Path) -> None:
    """This comes before any fit, since a run that fails or is stopped may still have shown results."""
    fields = [now(), f"erplan {VERSION}", f"amendments: {len(lock.amendments)}", ascii(str(out)), *map(ascii, analyses)]
    path = plan.with_suffix(SUFFIX)
    try:
        with path.open("a", encoding="ascii") as notes:
            notes.write("\t".join(fields) + "\n")
    except OSError as error:
        raise Refusal(
            f"Each unblinded run of a locked plan is noted in {path}, which cannot be written: {error.strerror}. Make "
            "that one file writable; the plan and its lock may stay read-only."
        ) from None


def unblinding_so_far(plan: Path, earlier: Unblinding | None = None) -> Unblinding:
    """`earlier` is what the lock last recorded. A run that it knows of stays known, even if the notes are lost."""
    earlier = earlier or Unblinding(whole=True)
    path = plan.with_suffix(SUFFIX)
    if not path.exists():
        return Unblinding(earlier.first_run, whole=False)
    lines = path.read_text("utf-8-sig", errors="replace").splitlines()
    times = [line.partition("\t")[0] for line in lines if line.strip() and not line.startswith("#")]
    return Unblinding(earlier.first_run or next(iter(times), None), earlier.whole)
