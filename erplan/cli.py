"""The command line. Exit status: 0 done, 2 plan or data refused, 130 interrupted, 1 anything else."""

import atexit
import errno
import gc
import io
import sys
import tempfile
import textwrap
import warnings
from pathlib import Path
from typing import Annotated

import typer

import erplan
from erplan.errors import ErplanError, Refusal
from erplan.report.characters import printable

app = typer.Typer(
    help="Runs clinical analysis plans.", no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
)
PlanFile = Annotated[Path, typer.Argument(help="The plan's TOML file.")]
Only = Annotated[list[str] | None, typer.Option(help="An analysis to take; repeat it for more.")]


@app.command()
def init(
    kind: Annotated[str, typer.Argument(help="The kind of analysis.")] = "subgroups",
    out: Annotated[Path, typer.Option(help="The file to write.")] = Path("plan.toml"),
) -> None:
    """Write a commented plan that runs as it is."""
    from erplan.runner.starters import write_starter

    write_starter(kind, out)
    print(f"Wrote {out}. Next: erplan run {out}")


@app.command()
def check(
    plan: PlanFile = Path("plan.toml"),
    only: Only = None,
    blinded: Annotated[bool, typer.Option("--blinded", help="Shuffle the arms, and withhold counts.")] = False,
) -> None:
    """Validate a plan and its data, and show what will be adjusted for and why."""
    print(erplan.check(plan, only=only or (), blinded=blinded))


@app.command()
def run(
    plan: PlanFile = Path("plan.toml"),
    out: Annotated[Path, typer.Option(help="The output folder.")] = Path("out"),
    only: Only = None,
    jobs: Annotated[int | None, typer.Option(help="Worker processes; one for each core by default.")] = None,
    scheduler: Annotated[str | None, typer.Option(help="The address of a Dask scheduler.")] = None,
    blinded: Annotated[bool, typer.Option("--blinded", help="A dry run that withholds every result.")] = False,
) -> None:
    """Run a plan, and write its results, report and manifest."""
    output = erplan.run(plan, out, only=only or (), jobs=jobs, scheduler=scheduler, blinded=blinded, progress=True)
    print(f"\n{output}")


@app.command()
def score(
    folder: Annotated[Path, typer.Argument(help="An output folder.")],
    analysis: Annotated[str, typer.Argument(help="The analysis whose saved model to use.")],
    data: Annotated[list[str], typer.Option(help="A data set's new file, as NAME=PATH; repeat it for more.")],
    out: Annotated[Path, typer.Option(help="The CSV file to write.")] = Path("scores.csv"),
) -> None:
    """Score new patients or visits with a saved model."""
    from erplan.files import write_file, written
    from erplan.results import write_csv

    if out.exists():
        raise Refusal(f"{out} exists already. Choose another with --out.")
    if not all("=" in given for given in data):
        raise Refusal("Write each --data as NAME=PATH.")
    scores = erplan.score(folder, analysis, dict(given.split("=", 1) for given in data))
    write_file(out, written(write_csv, scores))
    print(f"Wrote {out}")


@app.command()
def lock(plan: PlanFile = Path("plan.toml")) -> None:
    """Fingerprint a plan's meaning, so that any later change needs an amendment."""
    path = erplan.lock(plan)
    print(f"The plan is locked. Keep {path} beside it, and {path.with_suffix('.runs')}, which notes unblinded runs.")


@app.command()
def amend(
    reason: Annotated[str, typer.Option(help="Why the plan changed; the report shows this.")],
    plan: PlanFile = Path("plan.toml"),
) -> None:
    """Record a change to a locked plan."""
    amendment = erplan.amend(plan, reason)
    print("\n  ".join(["Recorded:", *amendment.changes]))
    print(f"Analyses reached: {', '.join(amendment.reaches) or 'none'}.")
    if amendment.unblinding.first_run:
        print(f"The report will say that this follows an unblinded run, on {amendment.unblinding.first_run}.")


@app.command()
def sap(
    plan: PlanFile = Path("plan.toml"),
    out: Annotated[Path, typer.Option(help="The HTML file to write.")] = Path("sap.html"),
) -> None:
    """Render a plan, without data, as a readable SAP with empty table shells."""
    print(f"Wrote {erplan.render_sap(plan, out)}")


@app.command()
def verify(
    folder: Annotated[Path, typer.Argument(help="An output folder.")],
    rerun: Annotated[bool, typer.Option("--rerun", help="Also run the plan again, and compare.")] = False,
    inputs: Annotated[Path | None, typer.Option(help="Where the plan's paths start, if that has moved.")] = None,
    against_r: Annotated[bool, typer.Option("--against-r", help="Also have R recompute the numbers.")] = False,
    out: Annotated[
        Path | None, typer.Option(help="The CSV file for --against-r; by default beside the folder.")
    ] = None,
) -> None:
    """Detect a changed or added file of a run, and a change in its data, plan or lock."""
    if out and not against_r:
        raise Refusal("Only --against-r writes a file. Add it, or remove --out.")
    faults = erplan.verify(folder, rerun=rerun, inputs=inputs)
    if against_r:
        from erplan.runner.against_r import filed_verification

        _, summary, faults = filed_verification(folder, faults, out, inputs=inputs)
        print(summary)
    if faults:
        raise ErplanError("\n".join(faults))
    print("Every output and data file is as recorded.")
    if rerun:
        print("A rerun gives the same results.")


@app.command()
def compare(
    first: Path,
    second: Path,
    tolerance: Annotated[float, typer.Option(min=0, help="The relative difference to ignore.")] = 0.0,
) -> None:
    """List what differs between two runs; the exit status is 1 if anything does."""
    differences = erplan.compare(first, second, tolerance)
    print("\n".join(differences) or "The two runs have the same plan, data, software and results.")
    raise typer.Exit(bool(differences))


@app.command()
def schema() -> None:
    """Print the plan's JSON Schema, for editors."""
    from erplan.runner.json_schema import json_schema

    print(json_schema())


@app.command("setup-r")
def setup_r(
    extra: Annotated[list[str] | None, typer.Option("--with", help="A further conda-forge package.")] = None,
    verification: Annotated[
        bool, typer.Option("--verification", help="Also the packages that results are verified against.")
    ] = False,
) -> None:
    """Install a private R with grf and glmnet (about 370 MB), or check your own if rpy2 is installed."""
    from erplan import r

    print(f"R is ready in {r.set_up(extra or (), verification)}")


@app.callback(invoke_without_command=True)
def _options(version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False) -> None:
    if version:
        print(f"erplan {erplan.__version__}")
        raise typer.Exit


def main() -> None:
    gc.set_threshold(1_000_000)  # the default collects hundreds of times while libraries import
    atexit.register(gc.freeze)  # nor is a last collection of any use
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a Windows console may lack a label's letters
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    try:
        app()
    except Refusal as refusal:
        count = len(refusal.problems)
        heading = "Refused, with 1 problem:" if count == 1 else f"Refused, with {count} problems:"
        print(heading, *(_indented(problem) for problem in refusal.problems), sep="\n\n", file=sys.stderr)
        sys.exit(2)
    except ErplanError as error:
        sys.exit(f"Failed:\n{_indented(error)}")
    except OSError as error:  # erplan names each file that it writes, which leaves two places for a full disk
        is_unnamed = error.errno == errno.ENOSPC and not error.filename
        where = f", for the standard output or in {tempfile.gettempdir()}" if is_unnamed else ""
        sys.exit(f"Failed:\n{_indented(error)}{where}")


def _indented(message: object) -> str:
    return textwrap.indent(printable(str(message)), "  ")
