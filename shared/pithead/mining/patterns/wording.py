"""Patterns and their figures in words."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from fractions import Fraction
from typing import Any


def listed(items: Sequence[str]) -> str:
    return items[0] if len(items) == 1 else f"{', '.join(items[:-1])} and {items[-1]}"


def percent(share: float) -> str:
    """With enough digits that little never reads as none, nor nearly all as all."""
    if 0 < share < 0.1:
        return f"{float(f'{100 * share:.2g}'):f}".rstrip("0").rstrip(".") + "%"
    return f"{min(share, 0.999):.1%}" if 0.995 <= share < 1 else f"{share:.0%}"


def threshold_percent(share: float | Fraction) -> str:
    """To three digits, since a little more support makes a great difference, and never with an exponent."""
    return f"{Decimal(f'{float(share) * 100:.3g}'):f}%"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def sentence(rule: Mapping[str, Any]) -> str:
    return (
        f"Of the {counted(rule['antecedent_count'], 'basket')} with {listed(rule['antecedent'])}, {rule['count']:,} "
        f"({percent(rule['confidence'])}) also had {listed(rule['consequent'])}: "
        f"{rule['lift']:,.1f} times the share of all baskets."
    )


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 1].rstrip()}…"
