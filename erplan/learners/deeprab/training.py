"""Trains a batch of DeepRAB's networks, each on patients of its own.

In step e of E, the selection layer's weights are drawn from the concrete distribution (Maddison et al. 2017),

    beta_k = softmax((log alpha_k + g) / T(e)),    g ~ Gumbel(0, 1),    T(e) = T_1 (T_2 / T_1)^(e / E),

and Adam (Kingma and Ba 2015) lowers the A-learning loss, the mean of M(y, contrast f(x)) (Chen et al. 2017). Each
network keeps the weights that did best on its own held-out patients. Prediction leaves out g.
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from erplan.errors import Refusal
from erplan.learners.deeprab.network import Networks, as_tensor, evaluate, forward

# isort: split
import torch
from torch import Tensor
from torch.nn import functional
from torch.optim.adam import adam

Loss = Literal["squared", "logistic"]
LOSSES: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "squared": lambda y, v: (y - v) ** 2,
    "logistic": lambda y, v: y * functional.softplus(-v),
}
_CHECKS = 10  # how often in a training the held-out loss is looked at


@dataclass(frozen=True)
class Settings:
    """`selection_rate` is the learning rate of log alpha, and `temperatures` are T_1 and T_2."""

    hidden: tuple[int, ...]
    activation: str
    learning_rate: float
    selection_rate: float
    steps: int
    batch: int
    temperatures: tuple[float, float]
    dropout: float = 0.0
    loss: Loss = "squared"

    def temperature(self, step: int) -> float:
        first, last = self.temperatures
        return first * (last / first) ** (step / self.steps)


@dataclass(frozen=True)
class Objective:
    """What the loss is computed on. A patient's weight is zero for a network that is not to use them in that way."""

    markers: np.ndarray  # markers x patients
    y: np.ndarray
    contrast: np.ndarray
    training_weights: np.ndarray  # networks x patients
    held_out_weights: np.ndarray  # networks x patients


@dataclass(frozen=True)
class Trained:
    """The networks, with the held-out loss of each and the step at which it was kept."""

    networks: Networks
    losses: np.ndarray
    steps: np.ndarray


def train(
    objective: Objective,
    log_alpha: np.ndarray,
    settings: Settings,
    seed: int,
    device: str,
    stop: int | None = None,
) -> Trained:
    """Train networks whose selection starts from `log_alpha` (networks x nodes x markers).

    Given `stop`, every network is kept at that step, and its held-out patients only measure it.
    """
    _require_device(device)
    generator = torch.Generator(device).manual_seed(seed)
    markers = as_tensor(objective.markers, device)
    y = as_tensor(objective.y, device)
    contrast = as_tensor(objective.contrast, device)
    training_weights = as_tensor(objective.training_weights, device)
    held_out_weights = as_tensor(objective.held_out_weights, device)
    loss = LOSSES[settings.loss]
    dropout = partial(_dropout, settings.dropout, generator) if settings.dropout else None

    count, nodes, _ = log_alpha.shape
    selection = as_tensor(log_alpha, device)
    layers = _initial_layers(count, (nodes, *settings.hidden, 1), generator)
    selection_optimiser = _Optimiser([selection], settings.selection_rate)
    layers_optimiser = _Optimiser(layers, settings.learning_rate)
    best = _BestSoFar([selection, *layers])
    interval = settings.steps // _CHECKS
    checks = [stop] if stop else range(interval, settings.steps + 1, interval)

    for step in range(1, checks[-1] + 1):
        temperature = settings.temperature(step)
        batch = _batch(len(y), settings.batch, generator)
        gumbel = -torch.empty_like(selection).exponential_(generator=generator).log()
        beta = ((selection + gumbel) / temperature).softmax(dim=-1)
        f = forward(markers[:, batch], [beta, *layers], settings.activation, dropout)
        training_losses = (loss(y[batch], contrast[batch] * f) * training_weights[:, batch]).mean(dim=1)
        gradients = torch.autograd.grad(training_losses.sum(), [selection, *layers])
        with torch.no_grad():
            selection_optimiser.step(gradients[:1])
            layers_optimiser.step(gradients[1:])
            if step in checks:
                weights = [(selection / temperature).softmax(dim=-1), *layers]
                f = evaluate(markers, weights, settings.activation)
                best.update(weights, (loss(y, contrast * f) * held_out_weights).sum(dim=1), step)

    networks = Networks(tuple(weight.cpu().numpy() for weight in best.weights), settings.activation)
    return Trained(networks, best.losses.cpu().numpy(), best.steps.cpu().numpy())


class _Optimiser:
    """The state of torch's functional Adam, at its default settings.

    The class `torch.optim.Adam` takes the same steps, but spends over a second in each process importing a compiler.
    """

    def __init__(self, parameters: list[Tensor], rate: float) -> None:
        self.parameters = [parameter.requires_grad_() for parameter in parameters]
        self.rate = rate
        self.means = [torch.zeros_like(parameter) for parameter in parameters]
        self.mean_squares = [torch.zeros_like(parameter) for parameter in parameters]
        self.steps = [parameter.new_zeros(()) for parameter in parameters]

    def step(self, gradients: tuple[Tensor, ...]) -> None:
        adam(
            self.parameters,
            [gradient.contiguous() for gradient in gradients],  # the fused kernel reads memory in order
            self.means,
            self.mean_squares,
            max_exp_avg_sqs=[],
            state_steps=self.steps,
            fused=True,
            lr=self.rate,
            beta1=0.9,
            beta2=0.999,
            eps=1e-8,
            weight_decay=0,
            amsgrad=False,
            maximize=False,
        )


class _BestSoFar:
    """Each network's weights at the check where its held-out loss was least: early stopping."""

    def __init__(self, weights: list[Tensor]) -> None:
        self.weights = [weight.detach().clone() for weight in weights]
        self.losses = weights[0].new_full((len(weights[0]),), torch.inf)
        self.steps = torch.zeros_like(self.losses)

    def update(self, weights: list[Tensor], losses: Tensor, step: int) -> None:
        improved = losses < self.losses
        self.losses[improved] = losses[improved]
        self.steps[improved] = step
        for kept, weight in zip(self.weights, weights):
            kept[improved] = weight[improved]


def _initial_layers(count: int, widths: tuple[int, ...], generator: torch.Generator) -> list[Tensor]:
    """Each layer's matrices and biases, uniform within +-1 / sqrt(inputs) as in `torch.nn.Linear`.

    The first matrices are doubled, because a mean of several markers varies less than one marker does.
    """
    layers = []
    for inputs, outputs in itertools.pairwise(widths):
        for columns in (inputs, 1):
            uniform = torch.rand(count, outputs, columns, generator=generator, device=generator.device)
            layers.append((2 * uniform - 1) / inputs**0.5)
    layers[0] *= 2
    return layers


def _batch(patients: int, size: int, generator: torch.Generator) -> slice | Tensor:
    if patients <= size:
        return slice(None)
    return torch.randint(patients, (size,), generator=generator, device=generator.device)


def _dropout(rate: float, generator: torch.Generator, hidden: Tensor) -> Tensor:
    """torch's own takes no generator, and would draw from the state that the whole process shares."""
    kept = torch.rand(hidden.shape, generator=generator, device=hidden.device) >= rate
    return hidden * kept / (1 - rate)


def _require_device(device: str) -> None:
    try:
        torch.empty(0, device=device)
    except (RuntimeError, AssertionError) as error:
        message = f"torch cannot use the device {device!r} ({error}). Use 'cpu', or install a build for it."
        raise Refusal(message) from None
