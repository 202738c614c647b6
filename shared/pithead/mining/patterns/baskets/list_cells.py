"""Cells that hold several items: `milk;rye`, or a list as Python or JSON spells it, `['milk', 'rye']`."""

import ast
import json
import re
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

_ITEM = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|-?\d+(?:\.\d+)?|null|None|nan"""
_LIST = rf"^[\[({{]\s*(?:(?:{_ITEM})(?:[,\s]+(?:{_ITEM}))*,?\s*)?[\])}}]$"


def is_list(cell: str) -> bool:
    # A profile keeps only the start of a long cell.
    return bool(re.match(r"""[\[({]\s*['"]|\[[\d, ]*\]$""", cell))


def split_items(cells: pa.Array, separator: str) -> pa.ListArray:
    items = pc.split_pattern(cells, separator)
    listed = pc.match_substring_regex(cells, _LIST).fill_null(False)
    if not pc.any(listed).as_py():
        return items
    spelled = [re.findall(_ITEM, cell or "") for cell in pc.if_else(listed, cells, None).to_pylist()]
    lists = [[_unquoted(item) for item in found if item not in ("null", "None", "nan")] for found in spelled]
    return pc.if_else(listed, pa.array(lists, items.type), items)


def _unquoted(item: str) -> str:
    if "\\" in item:
        with suppress(ValueError, SyntaxError):
            text: str = json.loads(item) if item[0] == '"' else ast.literal_eval(item)
            return text.encode(errors="replace").decode()
    return item[1:-1] if item[0] in "'\"" else item
