"""The Kaplan-Meier curve, and what is read from it."""

from dataclasses import dataclass

import numpy as np

from erplan.inference.estimate import LOG_LOG, Estimate, Level, critical_value
from erplan.models.risk_sets import LifeTable, divided, from_here_on

_ROUNDING = 1e-9  # a product of fractions that should be exactly one half may miss it in its last bits


@dataclass(frozen=True)
class KaplanMeier:
    """S(t) = prod_{t_j <= t} (1 - d_j / n_j), with d_j events among n_j at risk at each time t_j of an event.

    Greenwood's variance is S(t)^2 sum_{t_j <= t} v_j, where v_j = d_j / (n_j (n_j - d_j)). `last` is the longest
    follow-up, past which the curve is unknown unless it has reached zero.
    """

    times: np.ndarray
    survival: np.ndarray
    v: np.ndarray
    last: float

    @classmethod
    def of(cls, time: np.ndarray, event: np.ndarray) -> "KaplanMeier":
        table = LifeTable.of(time, event)
        has_event = table.events[:, 0] > 0
        d = table.events[has_event, 0]
        n = table.at_risk[has_event, 0]
        return cls(table.times[has_event], np.cumprod(1 - d / n), divided(d, n * (n - d)), time.max(initial=-np.inf))

    def just_before(self, times: np.ndarray) -> np.ndarray:
        """S(t-)."""
        return np.append(1, self.survival)[self.times.searchsorted(times, side="left")]

    def at(self, time: float) -> Level:
        """With limits on the log-log scale, as SAS gives them by default."""
        if not self._is_known_at(time):
            return Level(_past_follow_up(time), LOG_LOG)
        steps = self.times <= time
        survival = self.survival[steps][-1] if steps.any() else 1.0
        return Level(Estimate(survival, survival * np.sqrt(self.v[steps].sum())), LOG_LOG)

    def limits(self, confidence: float) -> tuple[np.ndarray, np.ndarray]:
        """At every step: S^exp(+-z sqrt(sum v) / |log S|). There are none once the curve is at zero."""
        survival = np.where(self.survival > 0, self.survival, np.nan)
        power = np.exp(critical_value(confidence) * np.sqrt(self.v.cumsum()) / -np.log(survival))
        return survival**power, survival ** (1 / power)

    def quantile(self, share: float, confidence: float) -> dict[str, float]:
        """The time by which `share` have had the event. Its limits are where the curve's own limits get there
        (Brookmeyer and Crowley 1982). Each is NaN where it is not reached.
        """
        lower, upper = self.limits(confidence)
        return {
            "estimate": self._crossing(self.survival, 1 - share),
            "lower": self._crossing(lower, 1 - share),
            "upper": self._crossing(upper, 1 - share),
        }

    def restricted_mean(self, horizon: float) -> Estimate:
        """The area under the curve up to the horizon. Its variance is sum_j A_j^2 v_j, where A_j is the area from t_j
        on (Klein and Moeschberger 2003, section 4.5).
        """
        if not self._is_known_at(horizon):
            return _past_follow_up(horizon)
        edges = np.append(np.minimum(self.times, horizon), horizon)
        areas = self.survival * np.diff(edges)
        variance = from_here_on(areas) ** 2 @ self.v
        return Estimate(edges[0] + areas.sum(), np.sqrt(variance))

    def _is_known_at(self, time: float) -> bool:
        return time <= self.last or (self.survival == 0).any()

    def _crossing(self, curve: np.ndarray, level: float) -> float:
        """As in SAS: the first time below the level, or the middle of a stretch that lies exactly on it. A curve that
        ends on the level has no such middle.
        """
        reached = self.times[curve < level + _ROUNDING]
        passed = self.times[curve < level - _ROUNDING]
        return (reached[0] + passed[0]) / 2 if len(passed) else np.nan


def _past_follow_up(time: float) -> Estimate:
    return Estimate.not_estimable(f"nobody was followed as far as {time:g}")
