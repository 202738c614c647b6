"""Gross changes in a column between two fits: the kind a broken export makes, and resampling never does."""

from pithead.data.preparation.encoders import Encoder, NumberEncoder


def drift_of(before: Encoder, after: Encoder) -> str | None:
    if not (isinstance(before, NumberEncoder) and isinstance(after, NumberEncoder)) or after.measure.is_date:
        return None
    old, new = before.moments, after.moments
    sizes = sorted(abs(moments.mean) + moments.deviation for moments in (old, new))
    if sizes[1] > 8 * sizes[0] > 0:
        return f'The values of "{after.name}" changed about {sizes[1] / sizes[0]:,.0f}-fold. Is it in another unit?'
    return None
