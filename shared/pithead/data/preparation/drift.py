"""Gross changes in a column between two fits: the kind a broken export makes, and resampling never does.

Numbers are compared by quantiles, since one large value can move a mean or a deviation tenfold.
"""

import numpy as np

from pithead.data.preparation.encoders import CategoryEncoder, Encoder, NumberEncoder, TextEncoder, number_of
from pithead.engine.arrays import Floats

# With fewer values than this, only a change of a hundredfold is told from chance.
_FEW = 20


def drift_of(before: Encoder, after: Encoder) -> str | None:
    old_gaps, new_gaps = _gap_share(before), _gap_share(after)
    if mostly_and_newly(old_gaps, new_gaps):
        return f'"{after.name}" is missing in {new_gaps:.0%} of rows, up from {old_gaps:.0%}.'
    old, new = number_of(before), number_of(after)
    if old and new:
        # Dates are expected to move on.
        return None if new.measure.is_date else _numbers(old, new)
    if isinstance(before, CategoryEncoder) and isinstance(after, CategoryEncoder) and not (old or new):
        return _categories(before, after)
    if isinstance(before, TextEncoder) and isinstance(after, TextEncoder):
        return _words(before, after)
    return f'"{after.name}" used to hold numbers or dates, and no longer does.' if old else None


def mostly_and_newly(old_share: float, new_share: float) -> bool:
    return new_share > 0.5 and new_share > old_share + 0.3


def varied(encoder: Encoder) -> bool:
    """Whether a column varied too much to come out constant or empty by chance."""
    if number := number_of(encoder):
        return len(number.quantiles) > 0 and bool(np.ptp(np.quantile(number.quantiles, [0.2, 0.8])) > 0)
    return not isinstance(encoder, CategoryEncoder) or max(encoder.counts) < 0.8 * sum(encoder.counts)


def _gap_share(encoder: Encoder) -> float:
    if isinstance(encoder, NumberEncoder):
        return encoder.moments.gaps / (encoder.moments.gaps + encoder.moments.count)
    rows = encoder.rows if isinstance(encoder, TextEncoder) else encoder.gap_count + sum(encoder.counts)
    return encoder.gap_count / rows


def _numbers(old: NumberEncoder, new: NumberEncoder) -> str | None:
    count, show = min(old.moments.count, new.moments.count), new.measure.show
    if count >= _FEW and varied(old) and new.moments.minimum == new.moments.maximum:
        return f'"{new.name}" used to vary, and is now always {show(new.moments.mean)}.'
    if not (in_another_unit(old, new) or _partly_rescaled(old, new)):
        return None
    was, now = (" to ".join(show(value) for value in np.quantile(e.quantiles, [0.05, 0.95])) for e in (old, new))
    return f'"{new.name}" mostly ran from {was}, and now runs from {now}. Is it in another unit?'


def in_another_unit(old: NumberEncoder, new: NumberEncoder) -> bool:
    """Whether the column as a whole was rescaled or shifted, beyond doubt."""
    if min(old.moments.count, new.moments.count) >= _FEW and _shifted(old.quantiles, new.quantiles):
        return True
    before, after, evidence = _sizes(old, new)
    if not evidence:
        return False
    factor = 3 if evidence >= 10 * _FEW else 8 if evidence >= _FEW else 100
    ratios = np.quantile(after, [0.25, 0.5, 0.75]) / np.quantile(before, [0.25, 0.5, 0.75])
    return bool(ratios.min() > factor or ratios.max() < 1 / factor)


def _partly_rescaled(old: NumberEncoder, new: NumberEncoder) -> bool:
    """Only the newest rows may be in the wrong unit."""
    before, after, evidence = _sizes(old, new)
    if evidence < 5 * _FEW:
        return False
    low, high = np.quantile(after, [0.1, 0.9])
    return bool(high > 10 * max(-old.moments.minimum, old.moments.maximum) or low < before.min() / 10)


def _sizes(old: NumberEncoder, new: NumberEncoder) -> tuple[Floats, Floats, float]:
    """The quantiles' sizes, and how many values they rest on. A column that is mostly zeros has that much fewer."""
    before, after = (np.abs(e.quantiles[e.quantiles != 0]) for e in (old, new))
    if not (len(before) and len(after)):
        return before, after, 0
    share = min(len(before) / len(old.quantiles), len(after) / len(new.quantiles))
    return before, after, min(old.moments.count, new.moments.count, 2000) * share


def _shifted(before: Floats, after: Floats) -> bool:
    """Ranges that no longer overlap, by more than a year or a timestamp moves on."""
    (low, middle, high), (new_low, new_middle, new_high) = (np.quantile(q, [0.1, 0.5, 0.9]) for q in (before, after))
    apart = new_low > high or new_high < low
    return bool(apart and abs(new_middle - middle) > max(abs(middle), abs(new_middle)) / 3)


def _categories(before: CategoryEncoder, after: CategoryEncoder) -> str | None:
    # Values seen once estimate how often a fresh row is new anyway (Good, 1953); pooled ones are as doubtful.
    expected = (before.counts.count(1) + (before.counts[-1] if before.pooled else 0)) / sum(before.counts)
    known = {*before.levels, *before.pooled}
    named = zip(after.levels[:-1] if after.pooled else after.levels, after.counts, strict=False)
    unseen = {level: count for level, count in named if level not in known}
    share = sum(unseen.values()) / sum(after.counts)
    if not mostly_and_newly(expected, share):
        return None
    example = max(unseen, key=unseen.__getitem__)
    return f'{share:.0%} of "{after.name}" is categories not seen before, such as "{example}".'


def _words(before: TextEncoder, after: TextEncoder) -> str | None:
    common = np.flatnonzero(after.rows_with_word >= max(_FEW, after.rows / 20))
    known = set(before.words)
    unseen = sum(after.words[place] not in known for place in common)
    if before.rows >= 10 * _FEW and unseen > 0.7 * len(common):
        return f'Most of the common words in "{after.name}" were not seen before.'
    return None
