"""Turns a fit's stages and rounds into one bar, which never moves back. Nothing here steers the fit."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

GUESS_AFTER_SECONDS = 1
"""A quicker round may be one of hundreds, so it moves the bar only as far as its stage says."""


@dataclass
class _Stage:
    phase: str
    low: float
    high: float
    done: float = 0
    stride: float | None = None
    """The share by which it last advanced. None while it has said nothing of its progress."""
    expected: float | None = None

    def overall(self, share: float) -> float:
        return self.low + (self.high - self.low) * min(share, 1)


class Stages:
    def __init__(self, show: Callable[[str, float], None]) -> None:
        self._show = show
        self._stage = _Stage("", 0, 1, stride=0)
        self._fraction = self._round_start = self._round_end = self._still_until = 0.0

    @property
    def phase(self) -> str:
        return self._stage.phase

    @contextmanager
    def nested(self, phase: str, start: float, end: float) -> Iterator[None]:
        outer, outer.stride = self._stage, 0
        self._stage = _Stage(phase, outer.overall(start), outer.overall(end))
        try:
            self._move_to(self._stage.low)
            yield
            self._move_to(self._stage.high)
        finally:
            self._stage = outer

    def advance(self, share: float) -> None:
        stage = self._stage
        stage.stride, stage.done = max(0, share - stage.done), share
        self._move_to(stage.overall(share))

    def expect(self, share: float) -> None:
        """The first word on a round counts."""
        self._stage.expected = self._stage.expected or share

    @contextmanager
    def round(self) -> Iterator[None]:
        """It goes as far as expected, or as far again as the last advance, or else half of the stage's way."""
        stage = self._stage
        expected, stage.expected = stage.expected, None
        is_guess = expected is None and stage.stride is None
        self._round_start = self._fraction
        self._round_end = stage.overall(0.5 if is_guess else expected or stage.done + (stage.stride or 0))
        self._still_until = time.monotonic() + GUESS_AFTER_SECONDS if is_guess else 0
        self._show(stage.phase, self._fraction)
        yield
        if expected:
            self.advance(expected)
        elif is_guess:
            # Whatever follows shares what is left, so the bar goes on moving.
            stage.low = min(self._fraction, stage.high)

    def items_finished(self, count: int, total: int) -> None:
        if time.monotonic() >= self._still_until:
            self._move_to(self._round_start + (self._round_end - self._round_start) * count / total)

    def _move_to(self, fraction: float) -> None:
        self._fraction = max(self._fraction, fraction)
        self._show(self.phase, self._fraction)
