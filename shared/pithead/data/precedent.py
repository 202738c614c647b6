"""A new version, a test file and a file to score are read like the data they follow, as far as that fits."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import field
from typing import Any

from pithead.data.dataset import Column, Dataset, Layout
from pithead.data.reading import Limits, ReadOptions, Source, read_dataset
from pithead.data.reading.renaming import applicable, with_rename
from pithead.engine.codec import record
from pithead.engine.options import validate
from pithead.engine.runner import Runner
from pithead.errors import InputError

Options = Mapping[str, Any]

_CONVENTIONS = ("decimal", "date_order")
_SOFT = ("sheet", "types", *_CONVENTIONS)
"""One reading shows whether a file contradicts these. They hold whether they were given or detected."""
_COSTLY = ("skip_lines", "footer_lines", "encoding")
"""Where these no longer fit, rows or accents are lost without an error. So a file is first tried without them."""
_ALWAYS = ("percent", "bad_lines", "rename")
"""These fit any file."""


@record
class Precedent:
    """How some data was read, and what came of it."""

    given: dict[str, Any] = field(default_factory=dict)
    """The options that its user chose."""
    reading: dict[str, Any] = field(default_factory=dict)
    """The options in force, given or detected."""
    layout: Layout = "table"
    columns: tuple[Column, ...] = ()

    @staticmethod
    def of(data: Dataset, given: Options) -> "Precedent":
        # The type of a column without values was no finding.
        columns = tuple(Column(column.name, column.type, column.gaps) for column in data.columns if column.distinct)
        given = dict(given) | ({"percent": "fraction"} if _percent(data) == "fraction" else {})
        return Precedent(given, data.reading, data.layout, columns)

    def read(self, runner: Runner, sources: Sequence[Source], own: Options, limits: Limits) -> tuple[Dataset, Options]:
        """Reads files with their `own` options, and those given before that still fit. Returns those too."""
        readings, refusals = [], []
        for carried in self._candidates(own):
            try:
                data = self._read(runner, sources, {**carried, **own}, own, limits)
            except InputError as refusal:
                refusals.append(refusal)
                continue
            readings.append((self._misfit(data, carried), data, {**self._honoured(data), **carried, **own}))
            if not (self.columns and any(readings[-1][0])):
                break
        if not readings:
            raise refusals[0]
        _, data, options = min(readings, key=lambda reading: reading[0])
        # With no column in common, this is other data, which the last candidate read by itself.
        return (data, options) if self._shared(data) else readings[-1][1:]

    def named_alike(self, own: Options) -> Options:
        """A file's options, such that the columns it shares with this data have the names they have here."""
        rename = self._rename(own.get("rename", {}))
        return own if rename == own.get("rename", {}) else with_rename(own, rename)

    def _rename(self, own: Mapping[str, str]) -> dict[str, str]:
        ours: dict[str, str] = self.reading.get("rename", {})
        known = {*ours, *(column.name for column in self.columns)}
        others = {old: new for old, new in own.items() if old not in known}
        return {old: new for old, new in ours.items() if new not in others.values()} | others

    def agrees_with(self, data: Dataset) -> bool:
        """Whether data that was read by itself came out as `read` would give it."""
        renamed = dict(data.partitions[0].renamed)
        if applicable(self._rename(renamed), set(data.file_names.values())) != renamed:
            return False
        if self.layout != "table" and data.layout == "table" and data.header and not data.header_in_doubt:
            return True  # Baskets may also come as a long table.
        found = (
            {"decimal": "."} | ({"date_order": None} if "date" in {c.type for c in data.columns} else {}) | data.reading
        )
        wanted = {name: value for name, value in self.given.items() if name not in (*_SOFT, *_ALWAYS)}
        wanted |= {name: self.reading[name] for name in _CONVENTIONS if name in self.reading and name in found}
        if data.sheets:
            found["percent"], wanted["percent"] = _percent(data), self.given.get("percent", "points")
        if self.reading.get("sheet") in data.sheets:
            wanted["sheet"] = self.reading["sheet"]
        return all(found.get(name) == value for name, value in wanted.items()) and not self._retyped(data)

    def _candidates(self, own: Options) -> Iterator[Options]:
        """Sets of the earlier options to try, in turn. Most files have none, and are read once."""
        every = {name: value for name, value in self.given.items() if name not in (*_SOFT, *own)}
        harmless = {name: value for name, value in every.items() if not (name in _COSTLY and value)}
        titles_gone = {name: value for name, value in every.items() if name != "skip_lines"}
        footer_gone = {name: value for name, value in every.items() if name != "footer_lines"}
        plain = {name: value for name, value in every.items() if name in _ALWAYS}
        candidates = [harmless, titles_gone, footer_gone, every, plain] if self.columns else [every, plain]
        return (candidate for place, candidate in enumerate(candidates) if candidate not in candidates[:place])

    def _read(
        self, runner: Runner, sources: Sequence[Source], options: Options, own: Options, limits: Limits
    ) -> Dataset:
        soft = {name: self.given.get(name, self.reading.get(name)) for name in _CONVENTIONS}
        types = {column.name: column.type for column in self.columns if self.layout == "table"}
        hints = validate(ReadOptions, soft | {"types": types, "sheet": self.reading.get("sheet")})

        def read(**insisted: Any) -> Dataset:
            return read_dataset(runner, sources, validate(ReadOptions, {**options, **insisted}), limits, hints)

        if self.given.get("sheet") != hints.sheet:
            # It may be a position, which outlasts a change of name.
            options = {"sheet": self.given.get("sheet"), **options}
        try:
            data = read()
        except InputError as doubt:
            if (answer := self._answer(doubt, options, own)) is None:
                raise
            return self._read(runner, sources, {**options, **answer}, own, limits)
        # A user sets a type against the evidence, so it stands while any value fits it.
        fixed, chosen = own.get("types", {}), self.given.get("types", {})
        if overruled := {name: chosen[name] for name in self._retyped(data) if name in chosen and name not in fixed}:
            with suppress(InputError):
                insisted = read(types=overruled | fixed)
                if all(insisted.column(name).gaps < insisted.rows for name in overruled):
                    return insisted
        return data

    def _answer(self, doubt: InputError, options: Options, own: Options) -> Options | None:
        """The change of options that settles a refusal, if the earlier data suggests one."""
        if doubt.field == "sheet" and options.get("sheet") and "sheet" not in own:
            return {"sheet": None}
        # A file that contradicts itself, as the one before it did, gets the answer that its user gave then.
        if doubt.field in _CONVENTIONS and doubt.field in self.given and doubt.field not in options:
            return {doubt.field: self.given[doubt.field]}
        return None

    def _honoured(self, data: Dataset) -> Options:
        """The soft options given before that hold for this data too."""
        held: Options = {name: self.given[name] for name in _CONVENTIONS if name in self.given}
        held = {name: value for name, value in held.items() if data.reading.get(name) == value}
        positions = {str(place): sheet for place, sheet in enumerate(data.sheets, 1)}
        if (sheet := self.given.get("sheet")) and data.reading.get("sheet") in (sheet, positions.get(sheet, sheet)):
            held = {**held, "sheet": sheet}
        chosen = self.given.get("types", {})
        types = {column.name: column.type for column in data.columns if chosen.get(column.name) == column.type}
        return {**held, "types": types}

    def _misfit(self, data: Dataset, carried: Options) -> tuple[int, ...]:
        """Signs that a file was not read as it should be, the gravest first."""
        shared = self._shared(data)
        code_page = "encoding" in self.given and not data.reading.get("encoding", "utf").startswith("utf")
        return (
            not shared,
            min(len(self.columns), len(data.columns)) - len(shared),
            data.layout != "table" and data.cells <= data.rows,
            code_page and "encoding" not in carried,
            len(self._retyped(data)),
            sum(bool(now.gaps) and not before.gaps for before, now in shared),
        )

    def _shared(self, data: Dataset) -> list[tuple[Column, Column]]:
        now = {column.name: column for column in data.columns if data.layout == self.layout}
        return [(before, now[before.name]) for before in self.columns if before.name in now]

    def _retyped(self, data: Dataset) -> list[str]:
        """Columns that became or ceased to be numbers or dates. The other types all keep their cells as text."""
        changed = [(now.name, {before.type, now.type}) for before, now in self._shared(data)]
        return [name for name, types in changed if len(types) > 1 and types & {"number", "date"}]


def _percent(data: Dataset) -> str | None:
    """Format 1 read a workbook's 5% as 0.05, and did not say so."""
    return data.reading.get("percent", "fraction") if data.sheets else None
