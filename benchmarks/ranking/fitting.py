"""A conditional logit: each clue's chance is in proportion to the exponential of its weighted signals."""

from collections import Counter

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from benchmarks.ranking.choices import Choice
from classifiers.signals import Strength

Vector = NDArray[np.float64]
# Keeps a signal that few projects show from growing large.
_SHRINKAGE = 0.003
# What is known for certain, and what the labelled logs are too few or too short to teach.
_AT_LEAST = {"in_the_passing_run": 3.0, "printed_on_the_side": 6.0, "work_went_on": 0.7, "distance": 0.2}
_AT_LEAST |= {"after_another_like_it": 1.0} | {step.name.lower(): 0.4 for step in Strength}


def fit(choices: list[Choice], names: list[str]) -> dict[str, float]:
    """No weight is negative, so a signal cannot come to mean the opposite of its name."""
    choices = [choice for choice in choices if any(choice.right) and not all(choice.right)]
    signals = np.array([[clue.get(name, 0) for name in names] for c in choices for clue in c.signals], dtype=float)
    right = np.array([is_right for choice in choices for is_right in choice.right])
    sizes = [len(choice.right) for choice in choices]
    starts, owner = np.cumsum([0, *sizes[:-1]]), np.repeat(np.arange(len(choices)), sizes)
    shares = _shares(choices)

    def loss_and_gradient(weights: Vector) -> tuple[float, Vector]:
        scores = signals @ weights
        odds = np.exp(scores - np.maximum.reduceat(scores, starts)[owner])
        of_all, of_right = np.add.reduceat(odds, starts), np.add.reduceat(odds * right, starts)
        surplus = odds / of_all[owner] - odds * right / of_right[owner]
        loss = shares @ np.log(of_all / of_right) + _SHRINKAGE * weights @ weights
        return float(loss), signals.T @ (shares[owner] * surplus) + 2 * _SHRINKAGE * weights

    least = [_AT_LEAST.get(name, 0) for name in names]
    best = minimize(loss_and_gradient, least, jac=True, bounds=[(weight, None) for weight in least])
    return {name: round(float(weight), 2) for name, weight in zip(names, best.x, strict=True)}


def _shares(choices: list[Choice]) -> Vector:
    """A set counts by the square root of its size, or the largest would teach only its own habits."""
    sizes = Counter(choice.log.set for choice in choices)
    shares: Vector = np.array([sizes[choice.log.set] ** -0.5 for choice in choices])
    return shares / float(shares.sum())


def is_chosen_right(choice: Choice, weights: dict[str, float]) -> bool:
    scores = [sum(weight * clue.get(name, 0) for name, weight in weights.items()) for clue in choice.signals]
    return choice.right[scores.index(max(scores))]
