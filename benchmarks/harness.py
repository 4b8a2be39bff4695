"""What the simulation benchmarks share: their command line, seeded replicates on one thread each, and a table."""

import argparse
import warnings

import polars as pl
from joblib import Parallel, delayed

from erplan.parallel.tasks import TaskScope, within
from erplan.seeds import Seed


def arguments(description, replicates, parts):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--replicates", type=int, default=replicates)
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--only", default="", help="runs only the cells whose labels hold this text")
    return parser.parse_args()


def simulate(trial, cells, given):
    """A frame of the rows that `trial(seed, **cell)` returns, for every cell and replicate."""
    cells = [cell for cell in cells if given.only in str(cell)]
    tasks = [(cell, Seed(given.seed) / str(cell) / index) for index in range(given.replicates) for cell in cells]
    rows = Parallel(given.jobs)(delayed(_one)(trial, cell, seed) for cell, seed in tasks)
    return pl.DataFrame([row for found in rows for row in found], infer_schema_length=None)


def _one(trial, cell, seed):
    with within(TaskScope()), warnings.catch_warnings(action="ignore"):
        return [cell | row for row in trial(seed, **cell)]


def show(frame):
    settings = {"tbl_rows": -1, "tbl_cols": -1, "tbl_width_chars": 200, "float_precision": 3, "fmt_str_lengths": 60}
    with pl.Config(
        tbl_formatting="MARKDOWN", tbl_hide_column_data_types=True, tbl_hide_dataframe_shape=True, **settings
    ):
        print(frame, "\n", flush=True)
