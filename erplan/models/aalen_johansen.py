"""The cumulative incidence of an event that another can prevent (Aalen and Johansen 1978)."""

from dataclasses import dataclass

import numpy as np

from erplan.inference.estimate import LOG_LOG, Estimate, Level
from erplan.models.risk_sets import LifeTable, divided, just_before


@dataclass(frozen=True)
class CumulativeIncidence:
    """F(t) = sum_{t_j <= t} S(t_j-) d_j / n_j, where S is the Kaplan-Meier curve for an event of either kind.

    The arrays have a row for each time of the table, and a column for each of its groups.
    """

    table: LifeTable
    survival: np.ndarray
    incidence: np.ndarray

    @classmethod
    def of(cls, table: LifeTable) -> "CumulativeIncidence":
        survival = np.cumprod(1 - divided(table.events + table.competing, table.at_risk), axis=0)
        incidence = np.cumsum(just_before(survival, 1) * divided(table.events, table.at_risk), axis=0)
        return cls(table, survival, incidence)

    def step_variance(self, d: np.ndarray) -> np.ndarray:
        """The variance of the step S(t-) d / n, for the d events of one kind: S(t-)^2 d (n - d) / (n^2 (n - 1))."""
        n = self.table.at_risk
        for_ties = 1 - divided(d - 1, n - 1)
        return just_before(self.survival, 1) ** 2 * divided(d, n**2) * for_ties

    def at(self, time: float, group: int) -> Level:
        """With Aalen's (1978) variance and log-log limits, which are SAS's defaults and agree with R's cmprsk.

        With R_j = (F(t) - F(t_j)) / S(t_j), the variance is the sum up to t of (1 - R_j)^2 times the variance of the
        event's step, and R_j^2 times that of the competing event's.
        """
        followed = self.table.times[self.table.at_risk[:, group] > 0]
        if not len(followed) or (time > followed[-1] and self.survival[-1, group] > 0):
            return Level(Estimate.not_estimable(f"nobody was followed as far as {time:g}"), LOG_LOG)
        steps = self.table.times <= time
        incidence = self.incidence[steps, group]
        total = incidence[-1] if steps.any() else 0.0
        still_to_come = divided(total - incidence, self.survival[steps, group])
        variance = (1 - still_to_come) ** 2 @ self.step_variance(self.table.events)[steps, group]
        variance += still_to_come**2 @ self.step_variance(self.table.competing)[steps, group]
        # Rounded, so that an incidence which has reached 1 is exactly that, with no variance.
        return Level(Estimate(round(total, 14), round(np.sqrt(variance), 14)), LOG_LOG)
