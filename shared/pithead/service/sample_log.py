"""A made-up shop's invoice lines, at any size: with seasons, churn, tastes, returns and anonymous sales."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pithead.engine.arrays import Array

_AISLES = (
    "teapot, mug, apron, cake tin, bread knife, jam jar",
    "trowel, planter, watering can, bird feeder, seed tray, lantern",
    "notebook, pencil case, desk lamp, letter rack, calendar, bookend",
    "cushion, throw, candle, vase, photo frame, doormat",
    "puzzle, kite, spinning top, rag doll, toy boat, paint set",
)
_STYLES = "Blue, Red, Green, Striped, Floral, Oak, Copper, Vintage, Small, Large"
# Share of customers; typical days between orders, days until they leave, lines an order, and units a line.
_KINDS = np.array([(0.08, 14, 1500, 8, 3), (0.27, 45, 600, 5, 1.6), (0.45, 130, 350, 3, 1.2), (0.2, 60, 40, 2, 1.1)])
_START = np.datetime64("2024-01-01")


def shop_log(customers: int = 1500, days: int = 540, items: int = 300, seed: int = 0, first_id: int = 0) -> pa.Table:
    """About 30 lines a customer, in the order of time. Tables with other `first_id`s are more customers of one shop."""
    random = np.random.default_rng([seed, first_id])
    kinds = _KINDS[random.choice(len(_KINDS), customers, p=_KINDS[:, 0]), 1:]
    pause, stay, size, units = (kinds * random.lognormal(0, 0.35, kinds.shape)).T
    who, day = _orders(random, pause, stay, days)

    order = np.repeat(np.arange(len(who)), 1 + random.poisson(size[who] * 0.8))
    item = _choices(random, who[order], day[order] / days, customers, items)
    quantity = 1 + random.poisson(np.maximum(units[who[order]] - 1, 0.1))
    back = np.flatnonzero(random.random(len(order)) < 0.02)
    line_day = np.r_[day[order], day[order[back]] + random.integers(2, 15, len(back))]
    invoice = np.r_[order, len(who) + order[back]]
    buyer = np.where(random.random(len(who)) < 0.04, -1, who)[np.r_[order, order[back]]]
    lines = np.lexsort([invoice, line_day])[: np.count_nonzero(line_day < days)]
    item, buyer = np.r_[item, item[back]][lines], buyer[lines]
    prices = np.random.default_rng(seed).lognormal(2.2, 0.7, items).round(1) + 0.05
    return pa.table(
        {
            "invoice": _codes("A", 100_001 + invoice[lines] + 100 * first_id),
            "date": _START + line_day[lines].astype("m8[D]"),
            "customer_id": _codes("C", pa.array(10_001 + first_id + buyer, mask=buyer < 0)),
            "product_code": _codes("P", 1001 + item),
            "description": _titles(items).take(item),
            "quantity": np.r_[quantity, -quantity[back]][lines],
            "unit_price": prices.round(2)[item],
        }
    )


def _orders(random: np.random.Generator, pause: Array, stay: Array, days: int) -> tuple[Array, Array]:
    """Each order's customer and day. Some joined before the log starts, and sales peak in early December."""
    joined = random.uniform(-0.3 * days, days, len(pause))
    active = random.exponential(stay).clip(max=days - joined)
    who = np.repeat(np.arange(len(pause)), random.poisson(1.7 * active / pause))
    day = joined[who] + random.random(len(who)) * active[who]
    kept = random.random(len(who)) < 0.55 + 0.45 * np.exp(3 * (np.cos((day - 340) * 2 * np.pi / 365) - 1))
    who, day = np.r_[np.arange(len(pause)), who[kept]], np.r_[joined, day[kept]]
    order = np.argsort(day)[np.count_nonzero(day < 0) :]
    return who[order], day[order].astype(np.int64)


def _choices(random: np.random.Generator, who: Array, progress: Array, customers: int, items: int) -> Array:
    """Mostly from the customer's own aisle, where they have a few favorites. The best sellers change with time."""
    aisles, count = len(_AISLES), len(who)
    shelf = max(items // aisles, 1)
    own, favorite = random.integers(aisles, size=customers), random.integers(shelf, size=customers)
    aisle = np.where(random.random(count) < 0.7, own[who], random.integers(aisles, size=count))
    popular = (shelf ** random.random(count) + progress * min(shelf / 4, 20)).astype(np.int64)
    place = np.where(random.random(count) < 0.35, favorite[who] + random.integers(4, size=count), popular)
    chosen: Array = (place % shelf * aisles + aisle) % items
    return chosen


def _titles(items: int) -> pa.Array:
    aisles, styles = [aisle.split(", ") for aisle in _AISLES], _STYLES.split(", ")
    titles = []
    for item in range(items):
        place, aisle = divmod(item, len(aisles))
        series, style = divmod(place // len(aisles[aisle]), len(styles))
        thing = aisles[aisle][place % len(aisles[aisle])]
        titles.append(f"{styles[(style + place % 6) % len(styles)]} {thing}" + f" no. {series + 1}" * (series > 0))
    return pa.array(titles)


def _codes(letter: str, numbers: Array | pa.Array) -> pa.Array:
    return pc.binary_join_element_wise(letter, pa.array(numbers).cast(pa.string()), "")
