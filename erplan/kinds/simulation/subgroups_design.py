"""What one method achieves on one trial of the DeepRAB paper's scenarios."""

import numpy as np

from erplan.data.outcome import Outcome
from erplan.kinds.simulation import terms
from erplan.kinds.simulation.cells import DesignCell, Measurement
from erplan.kinds.simulation.options import SimulationOptions
from erplan.kinds.subgroups.methods import fit
from erplan.kinds.subgroups.patients import Patients
from erplan.seeds import Seed
from erplan.simulate.subgroups import BIOMARKERS, COVARIATES, subgroup_trial

NEW_PATIENTS = 2000


def measure(options: SimulationOptions, cell: DesignCell, method: str, seed: Seed) -> list[Measurement]:
    """The AUC for who benefits among new patients, and whether the true biomarkers rank first and second."""
    drawn = subgroup_trial(seed.rng(), cell.n + NEW_PATIENTS, cell.scenario, cell.beta, cell.beta0, options.outcome)
    trial = drawn[: cell.n]
    new = drawn[cell.n :]
    y = trial["y"].to_numpy().astype(float)
    patients = Patients.of(trial.select(COVARIATES), Outcome(options.outcome, y), trial["arm"].to_numpy(), 0.5)
    fitted = fit(method, options, patients, new.select(COVARIATES), seed / method)
    detected = {name: _is_in_the_top_two(fitted.importance, COVARIATES.index(name)) for name in BIOMARKERS}
    return [
        Measurement(terms.AUC, _auc(new["true_effect"].to_numpy() > 0, fitted.effects)),
        Measurement(terms.DETECTION, all(detected.values())),
        *(Measurement(terms.DETECTION, hit, name) for name, hit in detected.items()),
    ]


def _is_in_the_top_two(importance: np.ndarray, covariate: int) -> bool:
    """Covariates that tie share the worst of their places."""
    place = (importance >= importance[covariate]).sum()
    return bool(place <= 2 and importance[covariate] > 0)


def _auc(benefits: np.ndarray, predicted: np.ndarray) -> float:
    """There is none where everyone benefits, or nobody."""
    from sklearn.metrics import roc_auc_score  # takes a second to import, and only the workers need it

    if benefits.all() or not benefits.any():
        return np.nan
    return float(roc_auc_score(benefits, predicted))
