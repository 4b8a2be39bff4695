"""DeepRAB's network: a selection layer, and then a perceptron. Many networks are held as one batched tensor.

Node k of the selection layer is a weighted mean of the markers, z_k = sum_j beta_kj x_j. Training makes the weights
beta_k ever more like the choice of one marker (training.py). The perceptron turns z into the benefit score f(x).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

import erplan.learners.deeprab.own_blas  # noqa: F401  (before torch)

# isort: split
import torch
from torch import Tensor
from torch.nn import functional

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": torch.relu,
    "leaky_relu": functional.leaky_relu,
    "sigmoid": torch.sigmoid,
    "tanh": torch.tanh,
}
_PATIENTS_AT_ONCE = 8192  # bounds the memory of a prediction


@dataclass(frozen=True)
class Networks:
    """`weights` holds beta (networks x nodes x markers), and then each layer's matrices and biases in turn."""

    weights: tuple[np.ndarray, ...]
    activation: str

    def __call__(self, markers: np.ndarray) -> np.ndarray:
        """f(x), as networks x patients. `markers` is markers x patients."""
        weights = [as_tensor(weight) for weight in self.weights]
        return evaluate(as_tensor(markers), weights, self.activation).numpy()


def forward(
    markers: Tensor, weights: Sequence[Tensor], activation: str, dropout: Callable[[Tensor], Tensor] | None = None
) -> Tensor:
    """f(x), as networks x patients."""
    beta, *layers = weights
    *hidden_layers, (output_matrix, output_bias) = zip(layers[::2], layers[1::2])
    hidden = beta @ markers
    for matrix, bias in hidden_layers:
        hidden = ACTIVATIONS[activation](torch.baddbmm(bias, matrix, hidden))
        if dropout:
            hidden = dropout(hidden)
    return torch.baddbmm(output_bias, output_matrix, hidden)[:, 0]


def evaluate(markers: Tensor, weights: Sequence[Tensor], activation: str) -> Tensor:
    """f(x) without dropout, for any number of patients."""
    parts = markers.split(_PATIENTS_AT_ONCE, dim=1)
    return torch.cat([forward(part, weights, activation) for part in parts], dim=1)


def as_tensor(array: np.ndarray, device: str = "cpu") -> Tensor:
    return torch.tensor(np.ascontiguousarray(array), dtype=torch.float32, device=device)
