"""The likely columns of a long table, from their names and their numbers of distinct values."""

import re
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from pithead.data.dataset import Column, Dataset
from pithead.mining.patterns.baskets.list_cells import is_list
from pithead.mining.patterns.baskets.shapes import Long

_SERIAL = r"(s|id|no|nr|num|number|code|key|ref)?"
_PRODUCT = r"(stock|product|prod|item|article|goods|material|part)"

# Each role's spellings, the surest first. Names are compared in lower case, without spaces and punctuation.
BASKET = (
    rf"(sales|purchase)?(invoice|order|basket|transaction|trans|txn|receipt|bill|cart|checkout){_SERIAL}|tid",
    r"(ticket|session|visit|sale|purchase)(id|no|nr|number)|session|订单号?|订单编号|小票号|bestellung|commande|pedido",
)
WHO = (rf"(customer|member|user|client|shopper|visitor|patient|account|household|cust){_SERIAL}|who|客户|会员",)
ITEM = (
    rf"{_PRODUCT}(id|no|nr|num|number|code|key)|sku{_SERIAL}|upc|ean|gtin|asin|barcode|商品编号",
    rf"(line)?{_PRODUCT}(s|name|title|desc|description)?|商品|商品名称|artikel|produit|producto",
    r"description|(movie|book|song|track|page|course)(s|id|name|title)?",
)
_NAME = (rf"(line)?{_PRODUCT}(name|title|desc|description)?|description|title|商品名称",)
_QUANTITY = (r"(line)?(item|order|ordered)?(quantity|qty)(ordered|sold)?|units(sold)?|数量|menge|quantité|cantidad",)


def suggest_baskets(data: Dataset) -> dict[str, Any]:
    found = guess_long(data)
    return {name: column for name, column in asdict(found).items() if column} if found else {}


def guess_long(data: Dataset) -> Long | None:
    if data.layout != "table" or not data.header:
        return None
    undated = [column for column in data.columns if column.type != "date"]
    item = named(undated, ITEM)
    basket = named(undated, BASKET) or named(undated, WHO)
    if item is None or basket is None:
        return None
    if not repeats(data, basket):
        separator = separator_in(item)
        return Long(basket.name, item.name, item_separator=separator) if separator else None
    return with_details(data, basket, item)


def with_details(data: Dataset, basket: Column, item: Column) -> Long:
    """Adds the columns of quantities and of names, if there seem to be any."""
    rest = [column for column in data.columns if column is not item]
    quantity = named([column for column in rest if column.type == "number"], _QUANTITY)
    name = named([column for column in rest if column.type not in ("number", "date")], _NAME)
    return Long(basket.name, item.name, quantity.name if quantity else None, name.name if name else None)


def guess_date(data: Dataset) -> str | None:
    return next((column.name for column in data.columns if column.type == "date"), None)


def named(columns: Iterable[Column], spellings: Iterable[str]) -> Column | None:
    bare = [(re.sub(r"[\W_]", "", column.name.lower()), column) for column in columns]
    return next((column for spelling in spellings for name, column in bare if re.fullmatch(spelling, name)), None)


def repeats(data: Dataset, column: Column) -> bool:
    """Whether more than a few rows share their value with another."""
    # After a filter the rows are fewer, but the description is still the whole column's.
    commonest = [count for _, count in column.histogram if column.type not in ("number", "date")]
    return column.distinct < 0.9 * (data.rows - column.gaps) or sum(commonest) >= 2 * len(commonest) > 0


def separator_in(column: Column) -> str | None:
    common = [value for value, _ in column.histogram]
    if any(map(is_list, common)):
        return ","
    return next((mark for mark in "|;," if any(mark in value for value in common)), None)
