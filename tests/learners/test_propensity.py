import numpy as np
from scipy.special import expit

from erplan import r
from erplan.learners.propensity import arm_probabilities


def test_propensities_are_those_of_glm():
    rng = np.random.default_rng(3)
    x = rng.normal(size=(300, 2)) * [1, 100]
    arm = (rng.random(300) < expit(x[:, 0])).astype(int)
    theirs = r.call("function(x, arm) unname(fitted(glm(arm ~ x, binomial)))", x=x, arm=arm)
    np.testing.assert_allclose(arm_probabilities(x, arm, ridge=0)[:, 1], theirs, atol=1e-6)
