"""The rows that say how well each model predicts."""

from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl

from erplan.inference.proportions import quantile_bins, reliability
from erplan.kinds.adverse_events.grade_scores import Forecast
from erplan.results import Results
from erplan.seeds import Seed
from erplan.trial.checked import levels_of

_MAIN = ("selected", "markov", "carry_forward")


def add_all(
    results: Results,
    forecasts: Mapping[str, Forecast],
    grades: tuple[str, ...],
    frame: pl.DataFrame,
    subgroups: tuple[str, ...],
    seed: Seed,
) -> None:
    main, selected = {name: forecasts[name] for name in _MAIN}, forecasts["selected"]
    add_scores(results, main | dict(forecasts), grades, seed)
    for name in subgroups:
        for level, rows in _levels(frame[name]):
            add_scores(
                results, {method: found[rows] for method, found in main.items()}, grades, seed, "subgroup", name, level
            )
    at_risk = {
        "onset": selected.current == 0,
        "worsening": (selected.current > 0) & (selected.current < len(grades) - 1),
    }
    for term, rows in at_risk.items():
        if rows.any():
            rises = {name: forecasts[name][rows].of_a_rise() for name in _MAIN[:2]}
            for name, rise in rises.items():
                results.add(
                    name,
                    term,
                    rise.mean(rise.log_losses()).interval(),
                    auroc=rise.auroc(),
                    n=rows.sum(),
                    events=rise.y.sum(),
                )
            results.add(
                "selected", f"{term}_gain", rise.mean(rise.log_losses() - rises["selected"].log_losses()).tested()
            )
    for name in ("selected", "isotonic"):
        for code, grade in enumerate(grades):
            for level, statistics in reliability(forecasts[name].probabilities[:, code], selected.y == code):
                results.add(name, "reliability", statistics, group=grade, level=level)
    days = frame["time_on_treatment"].to_numpy()
    bins = quantile_bins(days, 8)
    for rows in (bins == index for index in range(bins.max() + 1)):
        for grade, statistics in zip(grades, selected[rows].predictive_check(seed.rng())):
            results.add("selected", "predictive_check", statistics, level=grade, at=np.median(days[rows]))
    for code, grade in enumerate(grades):
        for following, count in zip(grades, np.bincount(selected.y[selected.current == code], minlength=len(grades))):
            results.add("observed", "transitions", group=grade, level=following, n=count)


def add_scores(
    results: Results,
    forecasts: Mapping[str, Forecast],
    grades: tuple[str, ...],
    seed: Seed,
    group: str | None = None,
    variable: str | None = None,
    level: str | None = None,
) -> None:
    """`gain` is the Markov model's log loss less a method's. Carrying forward is certain, and so has no log loss."""
    for method, found in forecasts.items():
        scores = {"ranked_probability_score": found.mean(found.ranked_probability_scores()).interval()}
        if method != "carry_forward":
            scores["log_loss"] = found.mean(found.log_losses()).interval() | {"n": len(found.y)}
        if method not in _MAIN[1:] and "markov" in forecasts:
            baseline = forecasts["markov"].log_losses()
            scores["gain"] = found.mean(baseline - found.log_losses()).tested() | {
                "share": 1 - found.log_losses().mean() / baseline.mean()
            }
        for term, grade, statistics in found.classification(seed.rng()):
            if grade is None:
                scores[term] = statistics
            elif group is None:
                results.add(method, term, statistics, level=grades[grade])
        for term, statistics in scores.items():
            # Only the cross-validated figures for all patients go by the bare names, so that those are easy to pick
            # out.
            results.add(
                method, f"{term}_within" if group else term, statistics, group=group, variable=variable, level=level
            )


def add_refits(results: Results, refits: Mapping[str, Forecast], seed: Seed) -> None:
    """Each refit on fewer inputs, against the same model with all of them (which has no name)."""
    whole = refits[""].log_losses()
    for name, found in refits.items():
        f1 = next(found.classification(seed.rng()))[2]["estimate"]
        loss = found.mean(found.log_losses() - whole).tested() if name else {}
        results.add(
            "selected", "refit", loss, group=name or "all inputs", log_loss=found.log_losses().mean(), weighted_f1=f1
        )


def _levels(column: pl.Series) -> Iterator[tuple[str, np.ndarray]]:
    """A category's levels, or a number's terciles."""
    if levels := levels_of(column):
        masks = ((level, (column == level).fill_null(False).to_numpy()) for level in levels)
        yield from ((level, rows) for level, rows in masks if rows.any())
        return
    values = column.to_numpy()
    bins = np.full(len(values), -1)
    bins[~np.isnan(values)] = quantile_bins(values[~np.isnan(values)], 3)
    for rows in (bins == index for index in range(bins.max() + 1)):
        yield " to ".join(dict.fromkeys(f"{end:.4g}" for end in (values[rows].min(), values[rows].max()))), rows
