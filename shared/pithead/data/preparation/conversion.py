"""Ways to read new rows in the units of an earlier fit, for when a column may have been rescaled or shifted."""

from dataclasses import field, replace

import numpy as np

from pithead.data.preparation.drift import in_another_unit
from pithead.data.preparation.encoders import CategoryEncoder, Encoder, NumberEncoder, number_of
from pithead.data.preparation.measures import Measure
from pithead.data.preparation.preparation import Preparation
from pithead.data.rows import Rows
from pithead.engine.arrays import Floats
from pithead.engine.codec import record

_LANDMARKS = np.array([0.02, 0.98]), np.linspace(0, 1, 101)
"""The quantiles to line up. The ends hold when groups grow and shrink; ranks, under any change of scale."""


@record
class Converted(Measure):
    """Reads each value in `new` as the one in `old`, and others in proportion."""

    new: Floats = field(kw_only=True, compare=False)
    old: Floats = field(kw_only=True, compare=False)

    def original(self, rows: Rows) -> Floats:
        values = Measure.original(self, rows)
        beyond = values - values.clip(self.new[0], self.new[-1])
        converted: Floats = np.interp(values, self.new, self.old) + beyond * np.ptp(self.old) / np.ptp(self.new)
        return converted


def readings(earlier: Preparation, later: Preparation) -> tuple[bool, list[Preparation]]:
    """Whether the later rows may be in the earlier units, and `earlier` as it would read them if they are not."""
    now = {number.name: number for number in map(number_of, later.encoders) if number}
    pairs = [(old, now[old.name]) for old in map(number_of, earlier.encoders) if old and old.name in now]
    moved = {new.name: new for old, new in pairs if _moved(old.quantiles, new.quantiles)}
    converted = [
        replace(earlier, encoders=tuple(_converted(e, moved.get(e.name), landmarks) for e in earlier.encoders))
        for landmarks in (_LANDMARKS if moved else ())
    ]
    return not any(in_another_unit(old, new) for old, new in pairs if new.name in moved), converted


def _moved(old: Floats, new: Floats) -> bool:
    if not (len(old) and len(new)):
        return False
    before, after = (np.quantile(quantiles, np.linspace(0.02, 0.98, 49)) for quantiles in (old, new))
    return bool(np.abs(after - before).mean() > 0.1 * np.abs(before - np.median(before)).mean())


def _converted(encoder: Encoder, now: NumberEncoder | None, landmarks: Floats) -> Encoder:
    number = number_of(encoder)
    if not (number and now):
        return encoder
    new, which = np.unique(np.quantile(now.quantiles, landmarks), return_inverse=True)
    if len(new) < 2:
        return encoder
    old = np.bincount(which, np.quantile(number.quantiles, landmarks)) / np.bincount(which)
    number = replace(
        number, measure=Converted(number.name, number.measure.is_date, number.measure.log, new=new, old=old)
    )
    return replace(encoder, source=number) if isinstance(encoder, CategoryEncoder) else number
