"""Markers in bins, and sums over the patients in each bin."""

import numpy as np
from scipy import sparse

from erplan.learners.deeprab.shapes import Shapes, shapes_for
from erplan.learners.deeprab.surface import Factor
from erplan.learners.entropy import entropy_shares


class BinnedMarkers:
    """`prior` is each marker's chance of being in a term. `z` is markers x patients: normal scores, centred and scaled
    to variances in proportion to that prior, with a mean of 1. `z_by_bin` is the same as markers x bins.
    """

    def __init__(self, positions: np.ndarray, bins: int, arm: np.ndarray) -> None:
        self.bin = positions.round().astype(np.int16)  # markers x patients
        self.count, self.patients = positions.shape
        self.bins = bins
        self.arm = arm
        self.shapes = shapes_for(bins)
        self.prior = entropy_shares((self.bin + 0.5) / bins)
        self.histogram = Histogram(self.bin, bins, arm)

        scores = self.shapes.table[Shapes.LINEAR]
        by_patient = scores[self.bin]
        gain = np.sqrt(self.prior * self.count) / (by_patient.std(axis=1) + 1e-3)
        self.z_by_bin = (gain[:, None] * (scores - by_patient.mean(axis=1, keepdims=True))).astype(np.float32)
        self.z = np.take_along_axis(self.z_by_bin, self.bin, axis=1)

    def product(self, factors: tuple[Factor, ...]) -> np.ndarray:
        """Each patient's product of some shapes, each of one marker."""
        values = np.ones(self.patients, np.float32)
        for marker, shape in factors:
            values *= self.shapes.table[shape].take(self.bin[marker])
        return values


class Histogram:
    """Sums rows of values over patients, by arm, marker and bin, as one product with a sparse matrix of ones.

    A bin that holds over a third of the patients, as an indicator has, is left out of that matrix. Its sum is the arm's
    total less the other bins', which is much cheaper.
    """

    def __init__(self, bin_of: np.ndarray, bins: int, arm: np.ndarray) -> None:
        markers, patients = bin_of.shape
        counts = np.array([np.bincount(row, minlength=bins) for row in bin_of])
        self.crowded_markers = np.flatnonzero(counts.max(axis=1) > patients / 3)
        self.crowded_bins = counts.argmax(axis=1)[self.crowded_markers]
        counted = np.ones(bin_of.shape, bool)
        counted[self.crowded_markers] = bin_of[self.crowded_markers] != self.crowded_bins[:, None]

        arm_and_marker = arm.astype(np.int32)[:, None] * markers + np.arange(markers, dtype=np.int32)
        cells = (arm_and_marker * bins + bin_of.T)[counted.T]  # patient by patient
        starts = np.append(0, counted.sum(axis=0).cumsum()).astype(np.int32)
        ones = np.ones(len(cells), np.float32)
        self.membership = sparse.csc_array((ones, cells, starts), shape=(2 * markers * bins, patients))
        self.in_arm = np.array([1 - arm, arm], np.float32)
        self.every_bin = np.ones(bins, np.float32)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """Arms x markers x bins x rows, from rows x patients."""
        sums = (self.membership @ values.T).reshape(2, -1, len(self.every_bin), len(values))
        if len(self.crowded_markers):
            totals = self.in_arm @ values.T
            in_other_bins = (self.every_bin @ sums)[:, self.crowded_markers]
            sums[:, self.crowded_markers, self.crowded_bins] = totals[:, None] - in_other_bins
        return sums
