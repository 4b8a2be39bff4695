"""The model against which the tests measure a change in the effect: a generalised linear one, of a few patterns.

    link(E[y | x, w]) = prognosis(x) + (w - pi(x)) (theta + modification(x)),

where w is the arm and pi the propensity. Without `modification`, the effect is the same for all on the link's scale. In
a randomised trial the model only takes away noise, and need not be right.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from erplan.kinds.subgroups.patients import Patients
from erplan.kinds.subgroups.patterns import Patterns
from erplan.kinds.subgroups.stepwise import forward_selection, residuals_of
from erplan.learners.variance import arm_variances, relative_variances
from erplan.models.newton import LogLikelihood, maximise

_LEAST_SLOPE = 1e-4  # of the mean in the linear predictor, which is a divisor
_LEAST_CHANCE = 1e-4  # of either arm, which is a divisor too


@dataclass(frozen=True)
class EffectScale:
    """A canonical link, by its cumulant function b. The mean is b'(eta), and its slope b''(eta).

    `ridge` is the prior precision of a pattern's coefficient. It keeps that finite where a group has no events.
    """

    name: str
    cumulant: Callable[[np.ndarray], np.ndarray]
    mean: Callable[[np.ndarray], np.ndarray]
    slope: Callable[[np.ndarray], np.ndarray]
    ridge: float


def _half_square(eta: np.ndarray) -> np.ndarray:
    return eta**2 / 2


def _softplus(eta: np.ndarray) -> np.ndarray:
    return np.logaddexp(0, eta)


def _logistic_slope(eta: np.ndarray) -> np.ndarray:
    return expit(eta) * expit(-eta)


DIFFERENCE = EffectScale("difference", _half_square, np.positive, np.ones_like, ridge=1e-6)
ODDS_RATIO = EffectScale("odds ratio", _softplus, expit, _logistic_slope, ridge=0.25)
RISK_RATIO = EffectScale("risk ratio", np.exp, np.exp, np.exp, ridge=0.25)  # a Poisson working model (Zou 2004)


@dataclass(frozen=True)
class WorkingModel:
    """The score for adding (w - pi) h(x) to the model is sum_i h(x_i) contrast_i weights_i residuals_i.

    `contrast` is w - pi v_1 / (pi v_1 + (1 - pi) v_0), where v_w is the weight that the patient would have in arm w.
    That makes the score insensitive to errors in the prognosis (Gao and Hastie, arXiv:2103.04277). For a
    difference it is w - pi.
    """

    residuals: np.ndarray  # on the link's scale
    weights: np.ndarray
    contrast: np.ndarray
    chance: np.ndarray  # of the treated arm, when the arms are allotted again
    prognosis: np.ndarray
    prognostic: frozenset[int]  # the covariates that clearly foretell the outcome
    modifiers: np.ndarray  # the indices of the patterns in `modification`

    @property
    def scores(self) -> np.ndarray:
        """Each patient's term in the score for the average effect, where h(x) is 1."""
        return self.contrast * self.weights * self.residuals

    @property
    def information(self) -> np.ndarray:
        """What each patient tells of the effect."""
        return self.weights * self.contrast**2


def fit_working_model(
    patients: Patients, scale: EffectScale, prognostic: Patterns, modifying: Patterns | None = None
) -> WorkingModel:
    """The patterns are candidates, of which forward selection picks a few: by the BIC for the prognosis, where a wrong
    pick costs little, and by the risk inflation criterion for the modification.

    It selects twice: by least squares, and then on the working response and weights of that first model.

    For a difference, each arm is weighted by the inverse of its own variance, as a ratio's link does by itself. That
    makes the score for a prognostic pattern uncorrelated with the score for a modifying one. Otherwise a chance pattern
    in the noisier arm is selected as prognosis, and then tested as a modifier. The test's own `weights` leave that
    factor out, because they go with a patient to either arm.
    """
    n = len(patients)
    y = patients.risk if patients.risk is not None else (patients.y - patients.y.mean()) / patients.y.std()
    centred_arm = patients.treated - patients.propensity
    modifiers = modifying.values if modifying else np.empty((n, 0))
    forced = np.column_stack([np.ones(n), patients.treated])
    candidates = np.hstack([prognostic.values, centred_arm[:, None] * modifiers])
    strict = 2 * np.log(max(candidates.shape[1], 2))
    thresholds = np.repeat([np.log(n), max(strict, np.log(n))], [len(prognostic), modifiers.shape[1]])

    response = y
    weights = np.ones(n)
    precision = np.ones(n)
    arm_variance = np.ones(n)
    if scale.name == DIFFERENCE.name:
        within_arms = residuals_of(y[:, None], forced, weights)[:, 0]
        arm_variance = arm_variances(patients.treated, within_arms)
    for _ in range(2):
        entered = forward_selection(response, weights / arm_variance, forced, candidates, thresholds)
        chosen = np.array(list(entered), int)
        design = np.hstack([forced, candidates[:, chosen]])
        b = _coefficients(design, y, precision / arm_variance, scale)
        eta = design @ b
        is_modifier = chosen >= len(prognostic)
        effect = b[1] + modifiers[:, chosen[is_modifier] - len(prognostic)] @ b[2:][is_modifier]
        prognosis = eta - centred_arm * effect
        slope = np.maximum(scale.slope(eta), _LEAST_SLOPE)
        residuals = (y - scale.mean(eta)) / slope
        if patients.risk is None:
            precision = 1 / relative_variances(prognosis, residuals / np.sqrt(arm_variance))
        response = eta + residuals
        weights = precision * slope
        if scale.name == DIFFERENCE.name:
            arm_variance = arm_variances(patients.treated, np.sqrt(weights) * residuals)

    control = prognosis - patients.propensity * effect
    v_0, v_1 = np.maximum(scale.slope(np.array([control, control + effect])), _LEAST_SLOPE)
    centre = patients.propensity * v_1 / (patients.propensity * v_1 + (1 - patients.propensity) * v_0)
    chance = centre
    if scale.name == ODDS_RATIO.name and patients.outcome.type == "binary":
        chance = _chance_given_the_outcome(patients, control, control + effect)
    clear = [index for index in chosen[~is_modifier] if entered[index] > strict]
    return WorkingModel(
        residuals=residuals,
        weights=weights,
        contrast=patients.treated - centre,
        chance=chance,
        prognosis=prognosis,
        prognostic=frozenset(prognostic.covariates[clear].ravel().tolist()),
        modifiers=chosen[is_modifier] - len(prognostic),
    )


def _chance_given_the_outcome(patients: Patients, eta_0: np.ndarray, eta_1: np.ndarray) -> np.ndarray:
    """e = P(w = 1 | x, y) by Bayes's rule, from the log odds of the event in each arm.

    A patient's term in the score of an odds ratio is w - e times a function of x and y alone. So draws by this chance
    have the score's own distribution, which is skewed where one arm has few events.
    """
    sign = 2 * patients.y - 1
    if_control = (1 - patients.propensity) * expit(sign * eta_0)
    if_treated = patients.propensity * expit(sign * eta_1)
    return np.clip(if_treated / (if_control + if_treated), _LEAST_CHANCE, 1 - _LEAST_CHANCE)


def _coefficients(design: np.ndarray, y: np.ndarray, precision: np.ndarray, scale: EffectScale) -> np.ndarray:
    """Maximises the quasi-likelihood sum_i precision_i (y_i eta_i - b(eta_i)), less the ridge."""
    ridge = np.full(design.shape[1], scale.ridge)
    ridge[0] = 0

    def quasi_likelihood(b: np.ndarray) -> LogLikelihood:
        eta = design @ b
        return LogLikelihood(
            value=precision @ (y * eta - scale.cumulant(eta)) - ridge @ b**2 / 2,
            score=(precision * (y - scale.mean(eta))) @ design - ridge * b,
            information=(design.T * precision * scale.slope(eta)) @ design + np.diag(ridge),
        )

    return maximise(quasi_likelihood, np.zeros(len(ridge)), range(len(ridge))).coefficients.values
