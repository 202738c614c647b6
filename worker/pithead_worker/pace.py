"""How long a job has left, judged by how its bar has moved."""

from bisect import bisect_right

_LEAST_SECONDS = 2
_STEADY = 1.5
"""By what factor the recent pace may differ from the pace so far."""


class Pace:
    """Its clock starts with this run of the job, and stands while the job is held up."""

    def __init__(self, fraction: float, moment: float) -> None:
        self._points = [(0.0, fraction)]
        self._clock, self._moment, self._longest_gap = 0.0, moment, 0.0

    def observe(self, fraction: float, moment: float, held_up: bool) -> None:
        self._clock += 0 if held_up else moment - self._moment
        self._moment = moment
        moved_at, reached = self._points[-1]
        if fraction > reached:
            self._longest_gap = max(self._longest_gap, self._clock - moved_at)
            # Points a hundredth of the run apart are enough.
            if len(self._points) > 1 and self._points[-2][0] > 0.99 * self._clock:
                self._points.pop()
            self._points.append((self._clock, fraction))

    def estimate(self) -> tuple[float, float] | None:
        """The seconds left, and for how many that holds unless the bar moves.

        Stages' shares of the bar are guesses. Where the pace has changed they were wrong, and there is no estimate.
        """
        (_, first), (moved_at, reached) = self._points[0], self._points[-1]
        middle = bisect_right(self._points, (moved_at / 2, 1)) - 1
        if moved_at < _LEAST_SECONDS or not middle:
            return None
        then, halfway = self._points[middle]
        recent, so_far = (reached - halfway) / (moved_at - then), (reached - first) / moved_at
        still = self._clock - moved_at
        left = (1 - reached) / recent - still
        holds = min(left, 2 * self._longest_gap + 1 - still)
        return (left, holds) if holds > 0 and 1 / _STEADY < recent / so_far < _STEADY else None
