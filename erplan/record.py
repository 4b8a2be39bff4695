"""What a run puts on record: the types of manifest.json and of a lock. Files of every format must keep opening."""

import hashlib
import json
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import TypeAdapter, ValidationError

from erplan.errors import Refusal
from erplan.graph.identification import Identification
from erplan.results import Key

FORMAT = 2
FORMAT_1_VERSION = "0.1.0"  # the only release that wrote format 1

MANIFEST = "manifest.json"
RESULTS = "results.csv"
REPORT = "report.html"
DOCUMENT = "tables.rtf"
PLAN = "plan.toml"
LOCK = "plan.lock"

OutcomeType = Literal[
    "continuous", "binary", "time_to_event", "count", "ordinal", "recurrent_events", "competing_risks"
]


@dataclass(frozen=True)
class Origin:
    """Where a data set came from. The hash is of a file's bytes, or else of the values.

    A blinded run does not say how many `rows` it has, since that may be a number of events.
    """

    kind: Literal["file", "r", "simulated", "memory"]
    location: str
    sha256: str
    rows: int | None


@dataclass(frozen=True)
class Step:
    """One step in the flow of patients. `unknown` counts the removed rows for which the condition had no value.

    A step that `defines_population` says who belongs in the tables' N. Any other only says who could be analysed.
    """

    label: str
    rows: int
    subjects: int
    removed: int = 0
    unknown: int = 0
    defines_population: bool = False


@dataclass(frozen=True)
class Variable:
    """A covariate as the model saw it. It is numeric where it has no levels."""

    name: str
    levels: tuple[str, ...]
    missing: int

    @property
    def type(self) -> str:
        return f"categorical, {len(self.levels)} levels" if self.levels else "numeric"


@dataclass(frozen=True)
class Description:
    """What one analysis is given. `levels` are its arms (control first), doses or grades."""

    methods: tuple[str, ...]
    flow: tuple[Step, ...] = ()
    identification: Identification | None = None
    covariates: tuple[Variable, ...] = ()
    outcome: str | None = None
    outcome_type: OutcomeType | None = None
    levels: tuple[str, ...] = ()
    titles: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class NotEstimable:
    """Why some rows of results.csv are empty."""

    key: Key
    reason: str


@dataclass(frozen=True)
class AnalysisRecord:
    """How one analysis went. It has an `error` if it failed."""

    kind: str
    seed: int
    description: Description
    warnings: tuple[str, ...] = ()
    error: str | None = None
    not_estimable: tuple[NotEstimable, ...] = ()
    findings: tuple[str, ...] = ()


@dataclass(frozen=True)
class Choices:
    """What erplan would otherwise choose at run time, fixed by a lock."""

    methods: tuple[str, ...]
    adjustment: tuple[str, ...] | None = None


@dataclass(frozen=True)
class Unblinding:
    """What the notes beside a lock showed at some moment. They are not `whole` if they were lost, or never kept."""

    first_run: str | None = None
    whole: bool = False


@dataclass(frozen=True)
class Amendment:
    """`reaches` names every analysis that the changes bear on, whether or not its own keys changed.

    `reaches_verdicts` names those that are as they were, but whose adjusted p values depend on one that is not.
    """

    recorded: str
    reason: str
    fingerprint: str
    changes: tuple[str, ...]
    reaches: tuple[str, ...] = ()
    reaches_verdicts: tuple[str, ...] = ()
    unblinding: Unblinding = Unblinding()
    erplan: str = FORMAT_1_VERSION


@dataclass(frozen=True)
class Lock:
    """`plan` has every key of the plan as last amended, with its defaults, and `stated` those that the plan gave.

    `original` names the analyses that were first locked, and `erplan` is the version that locked them.
    """

    format: int
    locked: str
    fingerprint: str
    original: tuple[str, ...]
    plan: dict[str, Any]
    choices: dict[str, Choices]
    amendments: tuple[Amendment, ...] = ()
    stated: dict[str, Any] = field(default_factory=dict)
    unblinding: Unblinding = Unblinding()
    erplan: str = FORMAT_1_VERSION
    seal: str = ""

    @property
    def amended(self) -> set[str]:
        """The analyses that any amendment reached."""
        return {name for amendment in self.amendments for name in amendment.reaches}


@dataclass(frozen=True)
class Manifest:
    """`plan_folder` is where the plan's paths start: relative to the output folder, and absolute.

    `plan_file` is the plan's name in that folder, and `plan` has every key with the value that the run used.
    """

    format: int
    status: Literal["complete", "incomplete"]
    created: str
    blinded: bool
    seed: int
    plan_sha256: str
    plan_fingerprint: str
    plan_folder: tuple[str, str]
    versions: dict[str, str]
    data: dict[str, Origin]
    analyses: dict[str, AnalysisRecord]
    warnings: tuple[str, ...]
    plan_file: str | None = None
    plan: dict[str, Any] = field(default_factory=dict)
    outputs: dict[str, str] = field(default_factory=dict)
    seal: str = ""


Stored = TypeVar("Stored", Manifest, Lock)


def now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%d %H:%M:%S UTC")


def digest(content: Any) -> str:
    """The SHA-256 of bytes, or of JSON values whatever the order of their keys."""
    if not isinstance(content, bytes):
        content = json.dumps(content, sort_keys=True).encode()
    return hashlib.sha256(content).hexdigest()


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def sealed(stored: Manifest | Lock) -> bytes:
    """JSON with a hash of its own content, by which a later edit shows."""
    content = TypeAdapter(type(stored)).dump_python(stored, mode="json") | {"seal": ""}
    return (json.dumps(content | {"seal": digest(content)}, indent=2, ensure_ascii=False) + "\n").encode()


def opened(kind: type[Stored], path: Path) -> Stored:
    try:
        content = json.loads(path.read_bytes())
        if content["format"] > FORMAT:
            raise Refusal(f"{path} has format {content['format']}, from a newer erplan. Upgrade erplan to open it.")
        stored = TypeAdapter(kind).validate_python(content)
    except OSError as error:
        raise Refusal(f"{path} cannot be read: {error.strerror}. Name a folder that `erplan run` wrote.") from None
    except (json.JSONDecodeError, UnicodeError, ValidationError, KeyError, TypeError):
        raise Refusal(f"{path} is damaged, or erplan did not write it. Restore it from a copy.") from None
    if stored.seal != digest(content | {"seal": ""}):
        raise Refusal(f"{path} was changed after erplan wrote it. Restore it from a copy.")
    return stored
