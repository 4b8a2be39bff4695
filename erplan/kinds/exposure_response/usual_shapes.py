"""The usual shapes of exposure-response curves. They sharpen the adjusted curve where the data bear them out."""

import itertools

import numpy as np


def usual_shapes(exposure: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rows x shapes, each with a range of 1; and their prior chances, which add up to 1."""
    dosed = exposure[exposure > 0]
    median, centres = np.median(dosed), np.quantile(dosed, np.linspace(0.15, 0.9, 11))
    relative, logged = exposure / median, np.log(np.maximum(exposure, 1e-9 * median))
    families = [
        (0.45, [relative / (half + relative) for half in np.geomspace(0.08, 12, 9)]),
        (0.15, [relative**hill / ((half / median) ** hill + relative**hill) for half in centres for hill in (2, 4)]),
        (
            0.2,
            [
                np.exp(-(((exposure - c) / (w * c)) ** 2))
                for c, w in itertools.product(centres, np.geomspace(0.3, 1.3, 5))
            ],
        ),
        (
            0.2,
            [
                np.exp(-(((logged - np.log(c)) / w) ** 2))
                for c, w in itertools.product(centres, np.geomspace(0.5, 2, 5))
            ],
        ),
    ]
    shapes = np.array([shape for _, members in families for shape in members]).T
    chances = np.concatenate([np.full(len(members), mass / len(members)) for mass, members in families])
    return shapes / np.ptp(shapes, axis=0).clip(1e-3), chances
