"""Curves over time, for arms or for any other groups of patients, above the numbers at risk."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from erplan.report import figures
from erplan.report.numbers import number
from erplan.report.view import Entry, View
from erplan.terms import AT_RISK, CENSORED, FOLLOW_UP, SURVIVAL

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure as Canvas


@dataclass(frozen=True)
class TimeCurves:
    """Each curve begins at `start`, which is later than zero in a landmark analysis."""

    view: View[Any]
    arms: Sequence[str]
    start: float = 0.0

    @property
    def height(self) -> float:
        return 3.9 + 0.22 * len(self.arms)

    @property
    def time_label(self) -> str:
        outcome = self.view.options.outcome
        return f"Time ({outcome.unit})" if outcome.unit else self.view.title(outcome.time)

    def survival_steps(self, arm: str) -> list[Entry]:
        steps = [entry for entry in self.view.all(SURVIVAL, arm=arm) if entry.is_estimated]
        return sorted(steps, key=lambda entry: entry.at)

    def draw_survival(self, canvas: "Canvas", with_limits: bool = True) -> None:
        axes = self.axes(canvas)
        for index, arm in enumerate(self.arms):
            steps = self.survival_steps(arm)
            self.draw_steps(axes, index, steps, first_height=1)
            if steps and with_limits:
                times = [*figures.values(steps, "at"), self.view.one(FOLLOW_UP, arm=arm)["max"]]
                lower, upper = (figures.values([*steps, steps[-1]], limit) for limit in ("lower", "upper"))
                axes.fill_between(times, lower, upper, step="post", color=figures.colour(index), alpha=0.13, lw=0)
        axes.set(ylim=(0, 1.02), ylabel="Share without the event")
        axes.legend()

    def draw_steps(self, axes: "Axes", index: int, steps: Sequence[Entry], first_height: float) -> None:
        """One arm's curve, up to its last follow-up, with a mark where a patient was censored."""
        arm = self.arms[index]
        colour = figures.colour(index)
        times = [self.start, *figures.values(steps, "at"), self.view.one(FOLLOW_UP, arm=arm)["max"]]
        heights = [first_height, *figures.values(steps)]
        axes.step(times, [*heights, heights[-1]], where="post", color=colour, label=arm)
        censored = self.view.all(CENSORED, arm=arm)
        axes.plot(figures.values(censored, "at"), figures.values(censored), "|", color=colour, markersize=6)

    def axes(self, canvas: "Canvas") -> "Axes":
        """Axes for the curves, above the numbers at risk."""
        axes, at_risk = canvas.subplots(2, sharex=True, height_ratios=[13, len(self.arms)])
        for index, arm in enumerate(self.arms):
            for entry in self.view.all(AT_RISK, arm=arm):
                at_risk.text(entry.at, index, number(entry["n"]), ha="center", va="center", color=figures.colour(index))
        axes.set_xticks(figures.values(self.view.all(AT_RISK, arm=self.arms[0]), "at"))
        axes.set_xlabel(self.time_label)
        axes.tick_params(labelbottom=True)
        figures.row_labels(at_risk, self.arms)
        at_risk.set(title="At risk", frame_on=False)
        at_risk.xaxis.set_visible(False)
        return axes
