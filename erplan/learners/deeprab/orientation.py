"""A standard form of a sample, so that a fit cannot depend on the outcome's units or sign, or on which arm is control.

The methods are symmetric in those anyway. The standard form also makes them use their random numbers alike.
"""

from dataclasses import dataclass

import numpy as np

from erplan.learners.sample import Sample


@dataclass(frozen=True)
class Oriented:
    """The original outcome is origin + scale * sample.y. The first patient is treated, and above the mean."""

    sample: Sample
    swapped: bool  # whether the arms changed places
    origin: float
    scale: float

    @property
    def scale_of_an_effect(self) -> float:
        return -self.scale if self.swapped else self.scale


def oriented(sample: Sample) -> Oriented:
    """An outcome with bounds, or with only two values, goes to the range 0 to 1. Any other is standardised."""
    values = np.unique(sample.y)
    bounds = sample.bounds
    if bounds is None and len(values) == 2:
        bounds = (values[0], values[1])
    centred = sample.y - sample.y.mean()
    first_off_the_mean = np.argmax(np.abs(centred) > 1e-6 * centred.std())
    sign = -1 if centred[first_off_the_mean] < 0 else 1
    if bounds:
        origin = bounds[0] if sign == 1 else bounds[1]
        scale = sign * (bounds[1] - bounds[0])
    else:
        origin = sample.y.mean()
        scale = sign * centred.std() or 1.0
    y = ((sample.y - origin) / scale).astype(np.float32).astype(float)  # rounding hides the last bits of the units

    swapped = not sample.treated[0]
    treated = 1 - sample.treated if swapped else sample.treated
    propensity = 1 - sample.propensity if swapped else sample.propensity
    standard = Sample(sample.x, y, treated, propensity, (0, 1) if bounds else None)
    return Oriented(standard, swapped, float(origin), float(scale))
