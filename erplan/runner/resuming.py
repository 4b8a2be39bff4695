"""Which finished tasks a run may take up: only this user's, of the same plan, data and software."""

import secrets
from pathlib import Path

from erplan import record
from erplan.parallel.checkpoints import Checkpoints
from erplan.r.runtime import cache_folder
from erplan.runner.check import Checked

_KEY_BYTES = 32


def checkpoints_for(checked: Checked, software: dict[str, str], folder: Path) -> Checkpoints:
    descriptions = [str(prepared.description) for prepared in checked.prepared.values()]
    run = record.digest([checked.plan.meaning(), software, str(checked.origins), descriptions])
    return Checkpoints(folder, _private_key() + run.encode())


def _private_key() -> bytes:
    path = cache_folder() / "checkpoint.key"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(0o600)
        if not path.read_bytes():
            path.write_bytes(secrets.token_bytes(_KEY_BYTES))
        return path.read_bytes()
    except OSError:  # with a read-only home folder a run still works, but cannot resume
        return secrets.token_bytes(_KEY_BYTES)
