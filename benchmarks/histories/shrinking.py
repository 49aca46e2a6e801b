"""Cuts a history down to the few steps that it takes to go wrong."""

from collections.abc import Callable
from dataclasses import replace

from benchmarks.histories.steps import History


def shrink(history: History, goes_wrong: Callable[[History], bool]) -> History:
    """Leaves out ever shorter stretches of steps, and then single faults, until nothing more can go."""
    size = max(1, len(history.steps) // 2)
    while size:
        before = history
        for start in reversed(range(0, len(history.steps), size)):
            if goes_wrong(shorter := replace(history, steps=history.steps[:start] + history.steps[start + size :])):
                history = shorter
        size = size // 2 if size > 1 or history is before else 1
    for flake in history.flakes:
        if goes_wrong(simpler := replace(history, flakes=tuple(other for other in history.flakes if other != flake))):
            history = simpler
    for step in (step for step in history.steps if step.fault):
        steps = tuple(replace(other, fault=None) if other.id == step.id else other for other in history.steps)
        if goes_wrong(simpler := replace(history, steps=steps)):
            history = simpler
    return history
