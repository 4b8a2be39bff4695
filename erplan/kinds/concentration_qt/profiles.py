"""What was observed at each time, without the model: the checks of heart rate and of hysteresis."""

import numpy as np

from erplan.inference.estimate import Estimate
from erplan.kinds.concentration_qt import terms
from erplan.kinds.concentration_qt.prepare import Ecgs
from erplan.results import Results


def add_profiles(results: Results, ecgs: Ecgs, confidence: float) -> None:
    concentration = _by_period(ecgs, ecgs.concentration)
    changes = {terms.QTC_CHANGE: _by_period(ecgs, ecgs.change)}
    if ecgs.heart_rate_change is not None:
        changes[terms.HEART_RATE_CHANGE] = _by_period(ecgs, ecgs.heart_rate_change)
    for index, arm in enumerate(ecgs.arms[1:], 1):
        means = np.array([_mean(values).value for values in concentration[index]])
        for k, time in enumerate(ecgs.times):
            results.add(terms.DESCRIPTIVE, terms.CONCENTRATION, {"mean": means[k]}, arm=arm, visit=time)
            for term, values in changes.items():
                found = against_placebo(values[index, k], values[0, k])
                results.add(terms.DESCRIPTIVE, term, found.interval(confidence), arm=arm, visit=time)
        qtc = changes[terms.QTC_CHANGE]
        _add_hysteresis(results, ecgs.times, arm, int(np.nanargmax(means)), qtc[index], qtc[0])


def against_placebo(on_drug: np.ndarray, on_placebo: np.ndarray) -> Estimate:
    """The difference in means of two arrays with a value or NaN for each subject.

    Where most of the subjects on the drug also had placebo, it is paired. Otherwise it has Welch's interval.
    """
    differences = on_drug - on_placebo
    if 2 * np.count_nonzero(~np.isnan(differences)) > np.count_nonzero(~np.isnan(on_drug)):
        return _mean(differences)
    drug = _mean(on_drug)
    placebo = _mean(on_placebo)
    variance = drug.se**2 + placebo.se**2
    if not variance > 0:
        return Estimate(drug.value - placebo.value, np.nan)
    df = variance**2 / (drug.se**4 / drug.df + placebo.se**4 / placebo.df)
    return Estimate(drug.value - placebo.value, float(np.sqrt(variance)), df)


def _add_hysteresis(
    results: Results, times: tuple[str, ...], arm: str, peak: int, on_drug: np.ndarray, on_placebo: np.ndarray
) -> None:
    """Without a delay, the effect is no larger after the peak of concentration than at it.

    Each later time is tested against the peak, one-sided, and the least p value has Bonferroni's correction.
    """
    rises = {
        later: against_placebo(on_drug[later] - on_drug[peak], on_placebo[later] - on_placebo[peak])
        for later in range(peak + 1, len(times))
    }
    p_values = {later: rise.one_sided_p_value("higher") for later, rise in rises.items() if rise.se > 0}
    if p_values:
        clearest = min(p_values, key=p_values.__getitem__)
        p_value = min(len(p_values) * p_values[clearest], 1)
        statistics = {"estimate": rises[clearest].value, "se": rises[clearest].se, "p_value": p_value}
        results.add(terms.DESCRIPTIVE, terms.HYSTERESIS, statistics, arm=arm, visit=times[clearest], level=times[peak])


def _by_period(ecgs: Ecgs, values: np.ndarray) -> np.ndarray:
    """By arm, time and subject, with NaN where there is none. A subject who had a treatment twice has their mean."""
    is_known = ~np.isnan(values)
    place = (ecgs.arm[is_known], ecgs.time[is_known], ecgs.subject[is_known])
    sums = np.zeros((len(ecgs.arms), len(ecgs.times), ecgs.subject.max() + 1))
    counts = np.zeros_like(sums)
    np.add.at(sums, place, values[is_known])
    np.add.at(counts, place, 1)
    return sums / np.where(counts > 0, counts, np.nan)


def _mean(values: np.ndarray) -> Estimate:
    return Estimate.mean_of(values[~np.isnan(values)])
