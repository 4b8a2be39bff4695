"""DeepRAB's network, and the trainer that fits many of them at once as one batched tensor.

Each member has a selection layer, softmax((log alpha + Gumbel noise) / T) over the markers with T falling
geometrically, and then a perceptron. It minimises an A-learning loss, M(y, contrast * f(x)), on its own training rows
and keeps the weights that did best on its own held-out rows.
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

import erplan.learners.deeprab.own_blas  # noqa: F401  (before torch)

# isort: split
import torch
from torch import Tensor
from torch.nn import functional

from erplan.errors import Refusal

Loss = Literal["squared", "logistic"]
LOSSES: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "squared": lambda y, fitted: (y - fitted) ** 2,
    "logistic": lambda y, fitted: y * functional.softplus(-fitted),
}
ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": torch.relu,
    "leaky_relu": functional.leaky_relu,
    "sigmoid": torch.sigmoid,
    "tanh": torch.tanh,
}
_CHECKS = 10
_ROWS_AT_ONCE = 8192


@dataclass(frozen=True)
class Settings:
    hidden: tuple[int, ...]
    activation: str
    learning_rate: float
    selection_rate: float
    steps: int
    batch: int
    temperatures: tuple[float, float]
    dropout: float = 0.0
    loss: Loss = "squared"


@dataclass(frozen=True)
class Objective:
    """`markers` is markers x patients. `training` and `held_out` weight the patients for each member."""

    markers: np.ndarray
    target: np.ndarray
    contrast: np.ndarray
    training: np.ndarray
    held_out: np.ndarray


@dataclass(frozen=True)
class Networks:
    """The selection matrices (members x nodes x markers), then each layer's weights and biases."""

    weights: tuple[np.ndarray, ...]
    activation: str

    def __call__(self, markers: np.ndarray) -> np.ndarray:
        """Members x patients."""
        return _evaluate(_tensor(markers), [_tensor(weight) for weight in self.weights], self.activation).numpy()


@dataclass(frozen=True)
class Trained:
    """The networks, with the held-out loss of each and the step at which it was kept."""

    networks: Networks
    losses: np.ndarray
    steps: np.ndarray


def train(
    problem: Objective,
    logits: np.ndarray,
    used: np.ndarray,
    settings: Settings,
    seed: int,
    device: str,
    stop: int | None = None,
) -> Trained:
    """Train networks whose selection starts from `logits` (members x nodes x markers), with only the `used` nodes.

    Given `stop`, every member is kept at that step, and its held-out rows only measure it.
    """
    try:
        torch.empty(0, device=device)
    except (RuntimeError, AssertionError) as error:
        raise Refusal(
            f"torch cannot use the device {device!r} ({error}). Use 'cpu', or install a build for it."
        ) from None
    rng = torch.Generator(device).manual_seed(seed)
    markers, target, contrast, training, held_out = (_tensor(array, device) for array in vars(problem).values())
    members, nodes, _ = logits.shape
    patients, mask, loss = len(target), _tensor(used, device)[:, :, None], LOSSES[settings.loss]
    layers = [
        (2 * torch.rand(members, outputs, width, generator=rng, device=device) - 1) / inputs**0.5
        for inputs, outputs in itertools.pairwise((nodes, *settings.hidden, 1))
        for width in (inputs, 1)
    ]
    layers[0] *= 2
    selection = _tensor(logits, device).clone()
    adam = _Adam([selection, *layers], [settings.selection_rate] + [settings.learning_rate] * len(layers))

    def dropout(hidden: Tensor) -> Tensor:
        if not settings.dropout:
            return hidden
        return (
            hidden
            * (torch.rand(hidden.shape, generator=rng, device=device) >= settings.dropout)
            / (1 - settings.dropout)
        )

    best = torch.full((members,), torch.inf, device=device)
    kept = [weight.detach().clone() for weight in (selection, *layers)]
    kept_at = torch.zeros(members, device=device)
    hot, cold = settings.temperatures
    for step in range(1, (stop or settings.steps) + 1):
        temperature = hot * (cold / hot) ** (step / settings.steps)
        rows: slice | Tensor = slice(None)
        if patients > settings.batch:
            rows = torch.randint(patients, (settings.batch,), generator=rng, device=device)
        gumbel = -torch.empty_like(selection).exponential_(generator=rng).log()
        chosen = ((adam.parameters[0] + gumbel) / temperature).softmax(-1) * mask
        benefit = _forward(markers[:, rows], [chosen, *adam.parameters[1:]], settings.activation, dropout)
        adam.step((loss(target[rows], contrast[rows] * benefit) * training[:, rows]).mean(1).sum())
        if step == stop or (not stop and step % (settings.steps // _CHECKS) == 0):
            with torch.no_grad():
                now = [(adam.parameters[0] / temperature).softmax(-1) * mask, *adam.parameters[1:]]
                losses = (loss(target, contrast * _evaluate(markers, now, settings.activation)) * held_out).sum(1)
                better = losses < best
                kept_at[better] = step
                for old, new in zip([best, *kept], [losses, *now]):
                    old[better] = new[better]
    networks = Networks(tuple(weight.cpu().numpy() for weight in kept), settings.activation)
    return Trained(networks, best.cpu().numpy(), kept_at.cpu().numpy())


class _Adam:
    """Adam, without `torch.optim`, whose first use in each process spends over a second importing a compiler."""

    def __init__(self, parameters: list[Tensor], rates: list[float]) -> None:
        self.parameters = [parameter.requires_grad_() for parameter in parameters]
        sizes = torch.tensor([parameter.numel() for parameter in parameters])
        self.sizes, self.steps = sizes.tolist(), 0
        self.rates = torch.tensor(rates).repeat_interleave(sizes).to(parameters[0].device)
        self.mean, self.square = torch.zeros_like(self.rates), torch.zeros_like(self.rates)

    def step(self, loss: Tensor) -> None:
        gradient = torch.cat([part.ravel() for part in torch.autograd.grad(loss, self.parameters)])
        self.steps += 1
        self.mean.lerp_(gradient, 0.1)
        self.square.lerp_(gradient * gradient, 0.001)
        move = self.rates * self.mean / ((self.square / (1 - 0.999**self.steps)).sqrt() + 1e-8) / (1 - 0.9**self.steps)
        with torch.no_grad():
            for parameter, part in zip(self.parameters, move.split(self.sizes)):
                parameter -= part.view_as(parameter)


def _forward(markers: Tensor, weights: list[Tensor], activation: str, dropout: Callable[[Tensor], Tensor]) -> Tensor:
    hidden = weights[0] @ markers
    for weight, bias in zip(weights[1:-2:2], weights[2:-2:2]):
        hidden = dropout(ACTIVATIONS[activation](torch.baddbmm(bias, weight, hidden)))
    return torch.baddbmm(weights[-1], weights[-2], hidden)[:, 0]


def _evaluate(markers: Tensor, weights: list[Tensor], activation: str) -> Tensor:
    return torch.cat([_forward(part, weights, activation, lambda h: h) for part in markers.split(_ROWS_AT_ONCE, 1)], 1)


def _tensor(array: np.ndarray, device: str = "cpu") -> Tensor:
    return torch.tensor(np.ascontiguousarray(array), dtype=torch.float32, device=device)
