"""The chance of treatment given covariates, by logistic regression."""

import numpy as np

from erplan.errors import Refusal

EXTREME = 0.01
MOST_EXTREME_SHARE = 0.15


def arm_probabilities(x: np.ndarray, arm: np.ndarray, ridge: float = 1.0) -> np.ndarray:
    """Patients x arms, by multinomial regression with a slight `ridge` on the standardised covariates."""
    arms = int(arm.max()) + 1
    design = np.c_[np.ones(len(x)), (x - x.mean(0)) / np.maximum(x.std(0), 1e-300)]
    observed, size = np.eye(arms)[arm][:, 1:], design.shape[1]
    penalty = np.tile(np.r_[0, np.full(size - 1, ridge)], arms - 1)

    def fitted(beta: np.ndarray) -> tuple[np.ndarray, float]:
        linear = np.c_[np.zeros(len(x)), design @ beta.reshape(arms - 1, size).T]
        chance = np.exp(linear - np.logaddexp.reduce(linear, axis=1, keepdims=True))
        return chance, np.log(chance[np.arange(len(x)), arm] + 1e-300).sum() - penalty @ beta**2 / 2

    beta = np.zeros(len(penalty))
    chance, fit = fitted(beta)
    for _ in range(100):
        gradient = ((observed - chance[:, 1:]).T @ design).ravel() - penalty * beta
        blocks = [
            [(design.T * chance[:, a] * ((a == b) - chance[:, b])) @ design for b in range(1, arms)]
            for a in range(1, arms)
        ]
        step = np.linalg.solve(np.block(blocks) + np.diag(penalty + 1e-9), gradient)
        while (trial := fitted(beta + step))[1] < fit - 1e-9:
            step /= 2
        beta, (chance, fit) = beta + step, trial
        if np.abs(step).max() < 1e-9:
            break
    return chance


def usable(probabilities: np.ndarray) -> np.ndarray:
    """Probabilities kept off zero. Refused where many patients had next to no chance of some arm."""
    floor = EXTREME * np.minimum(1, 5 * probabilities.mean(0))  # a rare arm is unlikely for everyone
    if (extreme := (probabilities < 2.5 * floor).any(1).mean()) > MOST_EXTREME_SHARE:
        raise Refusal(
            f"The arms do not overlap: the covariates all but decide the treatment of {extreme:.0%} of the patients, "
            "so an effect would be extrapolated. Restrict the population to patients who could have had any of them."
        )
    kept = np.maximum(probabilities, floor)
    return kept / kept.sum(1, keepdims=True)
