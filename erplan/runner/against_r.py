"""`erplan verify --against-r`: a run's confirmatory numbers, computed again by R's standard packages."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from erplan import r, record
from erplan.errors import Refusal, recorded_warnings
from erplan.report.html import GENERATOR, page
from erplan.report.sentences import Sentences
from erplan.results import write_results
from erplan.runner.agreement import COLUMNS, TOLERANCE, recompute, side_by_side
from erplan.runner.output import Output
from erplan.runner.verify import checked_again

_MOST_ESTIMATES = 500
_MOST_DESCRIPTIVE = 30
_SENTENCES = Sentences(__file__, "against_r.j2")


@dataclass(frozen=True, repr=False)
class Verification:
    """`table` is results.csv with `r_value`, `r_package`, `agrees` and `note`. Printing this gives a summary.

    `analyses` are those of a kind that R recomputes.
    """

    output: Output
    table: pl.DataFrame
    analyses: tuple[str, ...]
    versions: dict[str, str]

    @property
    def disagreements(self) -> pl.DataFrame:
        return self.table.filter(~pl.col("agrees"))

    @property
    def counts(self) -> pl.DataFrame:
        """For each analysis, its numbers, how many R recomputed, and how many of those differ."""
        agrees = pl.col("agrees")
        by_analysis = self.table.group_by("analysis", maintain_order=True)
        return by_analysis.agg(numbers=pl.len(), recomputed=agrees.count(), differing=(~agrees).sum())

    @property
    def unchecked(self) -> pl.DataFrame:
        """What R did not recompute, and why."""
        rows = self.table.filter(pl.col("agrees").is_null())
        return rows.group_by("note", maintain_order=True).agg(
            numbers=pl.len(),
            analyses=pl.col("analysis").unique(maintain_order=True),
            terms=pl.col("term").unique(maintain_order=True),
        )

    @property
    def listed(self) -> pl.DataFrame:
        """The recomputed numbers that the page shows: no points of a curve, and no thousands of a table's cells."""
        is_on_a_curve = pl.len().over("analysis", "method", "term", "arm", "statistic", "parameter", "visit") > 10
        rows = self.table.filter(pl.col("agrees").is_not_null(), pl.col("at").is_null() | ~is_on_a_curve)
        is_descriptive = pl.col("method") == "descriptive"
        most = pl.when(is_descriptive).then(_MOST_DESCRIPTIVE).otherwise(_MOST_ESTIMATES)
        return rows.filter(pl.int_range(pl.len()).over("analysis", is_descriptive) < most)

    @property
    def results_sha256(self) -> str:
        return record.file_digest(self.output.folder / record.RESULTS)

    def write(self, out: str | Path) -> Path:
        """Write the table as CSV, and beside it a page to file, whose path is returned."""
        out = Path(out)
        html = out.with_suffix(".html")
        _require_free(out, self.output.folder)
        out.parent.mkdir(parents=True, exist_ok=True)
        write_results(self.table, out)
        values = {"plan": self.output.plan, "manifest": self.output.manifest, "created": record.now(), "mark": ""}
        html.write_bytes(
            page(
                "against_r.html.j2",
                verification=self,
                tolerance=TOLERANCE,
                most_estimates=_MOST_ESTIMATES,
                most_descriptive=_MOST_DESCRIPTIVE,
                summary=self.summary,
                **values,
            )
        )
        return html

    @property
    def summary(self) -> list[str]:
        totals = self.counts.filter(pl.col("analysis").is_in(self.analyses)).sum().row(0, named=True)
        return _SENTENCES.paragraphs("summary", totals=totals, analyses=self.analyses)

    def __repr__(self) -> str:
        details = _SENTENCES.paragraphs(
            "details", disagreements=self.disagreements.to_dicts(), unchecked=self.unchecked.to_dicts()
        )
        return "\n".join([*self.summary, *details])


def verify_against_r(
    folder: str | Path, *, data: Mapping[str, Any] | None = None, inputs: str | Path | None = None
) -> Verification:
    """Refit each confirmatory analysis of a run in R, and set R's numbers beside those in its results.csv.

    `data` supplies any frames that the run was given in memory. `inputs` is as for `verify`.
    """
    output = Output.open(folder)
    if output.manifest.blinded:
        raise Refusal("A blinded run has no numbers to recompute. Verify the unblinded run.")
    r.require_verification_packages()
    with recorded_warnings():  # the run has given these already
        checked, changed = checked_again(output.folder, data=data, inputs=inputs)
        if changed:
            raise Refusal(*(f"{fault} R would not be given the run's own rows. Restore it." for fault in changed))
        recomputed = recompute(checked, output.table)
    if not recomputed:
        raise Refusal("This run has only exploratory analyses, which R does not recompute. Use --rerun to repeat them.")
    table = side_by_side(output.table, recomputed)
    packages = sorted(table["r_package"].drop_nulls().unique())
    found = r.call(
        "function(names) sapply(names, function(name) format(packageVersion(name)))", names=["base", *packages]
    )
    return Verification(output, table, tuple(recomputed), dict(zip(["R", *packages], found)))


def filed_verification(
    folder: Path,
    faults: list[str],
    out: Path | None,
    data: Mapping[str, Any] | None = None,
    inputs: str | Path | None = None,
) -> tuple[Verification | None, str, list[str]]:
    """What the command does: the verification, what to print of it, and the `faults` that `verify` found, with its own.

    Where those faults keep R from starting, they are what is reported.
    """
    out = out or _default_file(folder)
    _require_free(out, folder)
    try:
        verification = verify_against_r(folder, data=data, inputs=inputs)
    except Refusal as refusal:
        if not faults:
            raise
        return None, "", [*faults, str(refusal)]
    if not verification.disagreements.is_empty():
        faults = [*faults, "Some numbers differ from R's."]
    return verification, f"{verification}\nWrote {out} and {verification.write(out)}", faults


def _default_file(folder: Path) -> Path:
    """Beside the folder, since a file within it would be one that the run did not write."""
    folder = folder.resolve()
    return folder.with_name(f"{folder.name}-against-r.csv")


def _require_free(out: Path, folder: Path) -> None:
    """An earlier verification may be replaced, and nothing else."""
    html = out.with_suffix(".html")
    if html == out:
        raise Refusal(f"{out} would be both the table and its page. End its name in .csv.")
    if (folder / record.MANIFEST).exists() and out.resolve().is_relative_to(folder.resolve()):
        raise Refusal(f"{out} is within the run's folder, which must stay as it was written. Choose a file outside it.")
    for path, sign in ((out, ",".join(COLUMNS)), (html, f"{GENERATOR} verification")):
        if path.exists() and sign.encode() not in path.read_bytes():
            raise Refusal(f"{path} exists, and is not a verification that erplan wrote. Choose another file.")
