"""The test that a Cox model's hazard ratios stay the same over time."""

import numpy as np

from erplan.inference.hypotheses import ChiSquare
from erplan.models.cox import CoxFit
from erplan.models.kaplan_meier import KaplanMeier


def check_of_proportional_hazards(fit: CoxFit, variable: str, overall: KaplanMeier) -> ChiSquare:
    """The score test that c = 0 in b(t) = b + c g(t), for one variable's coefficients (Grambsch and Therneau 1994).

    As in R's cox.zph, g(t) is one less the Kaplan-Meier curve of all patients, just before t. With U(g) and I(g) for
    the score and the information whose terms are multiplied by g, the score for c is U(g), and its variance once b is
    estimated is I(g^2) - I(g) I(1)^-1 I(g).
    """
    coefficients = fit.coefficients
    if not fit.strata or np.isnan(fit.log_likelihood):
        return ChiSquare.not_estimable("the Cox model has no estimate")
    size = len(coefficients.labels)
    score = np.zeros(size)
    cross = np.zeros((size, size))
    own = np.zeros((size, size))
    for stratum in fit.strata:
        at = stratum.moments(coefficients.values)
        g = 1 - overall.just_before(stratum.event_times)
        score += stratum.score(at, g)
        cross += stratum.information(at, g)
        own += stratum.information(at, g**2)
    variance = own - cross @ coefficients.covariance @ cross
    tested = np.array([column.variable == variable for column in coefficients.labels])
    return ChiSquare.of_score(score[tested], variance[np.ix_(tested, tested)])
