"""Dates from the text of cells. A time with a zone becomes UTC; one without stays as written."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pithead.data.cells import cast_whole, matches, narrow, parse_numbers
from pithead.data.dataset import DateOrder
from pithead.engine.arrays import Array, Bools, Floats, Ints

TIMESTAMP = pa.timestamp("us")
NO_DATE = np.datetime64("NaT", "us")

_MONTH_NAMES = (
    "january jan januar janvier janv enero ene gen",
    "february feb februar février févr febrero fev",
    "march mar märz mär mrz mars marzo mrt",
    "april apr avril avr abril abr",
    "may mai mayo mag mei maj",
    "june jun juni juin junio giu",
    "july jul juli juillet juil julio lug",
    "august aug août agosto ago",
    "september sep sept septembre septiembre set",
    "october oct oktober okt octobre octubre ott out",
    "november nov novembre noviembre",
    "december dec dezember dez décembre déc diciembre dic",
)
_MONTHS = {name: month for month, names in enumerate(_MONTH_NAMES, 1) for name in names.split()}
_TIME_OF_DAY = r"^(?P<hour>\d{1,2}):(?P<minute>[0-5]\d)(?::(?P<seconds>[0-5]\d(?:\.\d+)?))? ?(?P<half>[ap]m)?$"
_RESPELLINGS = {
    # A month alone stands for its first day.
    r"^((?:19|20)\d\d)-(\d\d)$": r"\1-\2-01",
    r"^([a-z]{3,9})[- ]((?:19|20)\d\d)$": r"1 \1 \2",
    # SAS writes 31JAN2024.
    r"^(\d\d)([a-z]{3})((?:19|20)\d\d)\b:?": r"\1 \2 \3 ",
    r"([ap])\. ?m\.$": r"\1m",
    r"(:\d\d),(\d+)$": r"\1.\2",
    " $": "",
}
_SPELLING = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?P<first>\d{1,4}|[a-zäéû]{3,10})(?:st|nd|rd|th|er)?(?P<mark>[-/ 年년]|\.) ?"
    r"(?P<second>\d{1,2}|[a-zäéû]{3,10})(?:st|nd|rd|th)?(?P<next_mark>[-/., 月월]{1,2})(?P<third>\d{1,4})[日일]?"
    r"(?:(?:t|,? +)(?P<hour>\d{1,2}):(?P<minute>\d\d)(?::(?P<seconds>\d\d(?:\.\d+)?))? ?(?P<half>[ap]m)?"
    r" ?(?:z|utc|gmt)?(?:(?P<zone_sign>[-+])(?P<zone_hours>\d\d):?(?P<zone_minutes>\d\d)?)?)?$"
)


@dataclass(frozen=True)
class Dates:
    """Each reading of each cell, NaT where there is none. They differ only for a cell such as `01/02/24`."""

    day_first: Array
    month_first: Array
    year_first: Array

    @property
    def found(self) -> Bools:
        found: Bools = ~(np.isnat(self.day_first) & np.isnat(self.month_first))
        return found

    @property
    def doubtful(self) -> Bools:
        doubtful: Bools = (self.day_first < self.month_first) | (self.day_first > self.month_first)
        return doubtful

    @property
    def may_be_year_first(self) -> bool:
        """Whether dates such as 24-01-31 lie far closer together if the year comes first."""
        found = self.found
        if not found.any() or np.isnat(year_first := self.year_first[found]).any():
            return False
        return bool(3 * np.ptp(year_first) < np.ptp(np.fmin(self.day_first, self.month_first)[found]))

    def settled(self, order: DateOrder | None) -> Array:
        if order is None:
            return np.where(self.doubtful, NO_DATE, np.fmin(self.day_first, self.month_first))
        times: Array = getattr(self, order)
        return times


def parse_dates(text: pa.Array, order: DateOrder | None = None) -> pa.Array:
    """Timestamps in microseconds; null where a cell is a gap or no date."""
    times = read_dates(text).settled(order)
    rest = np.flatnonzero(np.isnat(times))
    times = times.copy()
    times[rest] = dates_of_numbers(parse_numbers(text.take(rest)))
    return pa.array(times, TIMESTAMP, mask=np.isnat(times))


def read_dates(text: pa.Array) -> Dates:
    if (cast := cast_whole(text, TIMESTAMP)) is not None:
        times = cast.to_numpy(zero_copy_only=False)
        return Dates(times, times, times)
    encoded = text.fill_null("").dictionary_encode()
    readings = np.full((3, len(encoded.dictionary)), NO_DATE)
    likely = np.flatnonzero(matches(encoded.dictionary, r"^.{0,24}\p{Nd}{2}.{0,36}$"))
    spelled = pc.utf8_lower(narrow(pc.utf8_trim_whitespace(encoded.dictionary.take(likely))))
    if matches(spelled, "|".join(_RESPELLINGS)).any():
        for pattern, usual in _RESPELLINGS.items():
            spelled = pc.replace_substring_regex(spelled, pattern, usual)
    fits = matches(spelled, _SPELLING)
    readings[:, likely[fits]] = _readings(pc.extract_regex(spelled.filter(fits), _SPELLING))
    return Dates(*readings[:, encoded.indices.to_numpy()])


def parse_times_of_day(text: pa.Array) -> Floats:
    """Seconds since midnight, for `09:15` or `9:15:30 PM`; NaN for any other cell."""
    spelled = pc.utf8_lower(narrow(text.fill_null("")))
    fits = matches(spelled, _TIME_OF_DAY)
    parts = pc.extract_regex(spelled.filter(fits), _TIME_OF_DAY)
    seconds = np.full(len(text), np.nan)
    seconds[fits] = (_hours(parts) * 60 + _number(parts, "minute")) * 60 + _number(parts, "seconds")
    return seconds


def _number(parts: pa.StructArray, name: str) -> Floats:
    cells = parts.field(name)
    return np.asarray(pc.if_else(matches(cells, r"^\d"), cells, "0").cast(pa.float64()))


def _hours(parts: pa.StructArray) -> Floats:
    hour, half = _number(parts, "hour"), parts.field("half")
    return np.where(matches(half, "m"), hour % 12 + 12 * matches(half, "p"), hour)


def _readings(parts: pa.StructArray) -> Array:
    number = partial(_number, parts)

    def shaped(name: str, pattern: str) -> Bools:
        return matches(parts.field(name), pattern)

    def month_named(name: str) -> Ints:
        at = pc.index_in(parts.field(name), pa.array(_MONTHS.keys()))
        return np.asarray(pa.array(_MONTHS.values()).take(at).fill_null(0))

    first, second, third = number("first"), number("second"), number("third")
    name_first, name_second = month_named("first"), month_named("second")
    year_first, dotted = shaped("first", r"^\d{4}$"), shaped("mark", r"\.")
    named = (name_first > 0) | (name_second > 0)
    short_year = ~year_first & shaped("third", r"^\d\d$")
    year = np.where(year_first, first, np.where(short_year, _in_full(third), third))
    # Versions (1.2.10) and runs of numbers (1 2 10) are no dates.
    padded = shaped("first", r"^\d\d") & shaped("second", r"^\d\d")
    year[~named & (shaped("mark", " ") | shaped("next_mark", "^[ ,]") | (dotted & short_year & ~padded))] = 0

    day = np.select([year_first, name_first > 0], [third, second], first)
    month = np.select([name_first > 0, name_second > 0], [name_first, name_second], second)
    # Nobody who writes dots puts the month first.
    swappable = ~(year_first | named | dotted)
    hour = _hours(parts)
    year[(hour > 24) | (number("minute") > 59) | (number("seconds") >= 61)] = 0
    zone = np.where(shaped("zone_sign", "-"), -1, 1) * (number("zone_hours") * 60 + number("zone_minutes"))
    time = np.round(((hour * 60 + number("minute") - zone) * 60 + number("seconds")) * 1e6).astype("m8[us]")
    swapped = _days(year, np.where(swappable, day, month), np.where(swappable, month, day))
    usual = _days(year, month, day)
    turned = _days(_in_full(first) * (short_year & padded & (year > 0)), second, third)
    turned = np.where(swappable | (short_year & ~named), turned, usual)
    return np.stack([usual + time, swapped + time, turned + time])


def _in_full(year: Floats) -> Floats:
    return year + np.where(year < 50, 2000, 1900)


def _days(year: Array, month: Array, day: Array) -> Array:
    months = ((year - 1970) * 12 + month - 1).astype(np.int64).astype("M8[M]")
    days = months.astype("M8[D]") + (day - 1).astype(np.int64)
    real = (year >= 1000) & (month >= 1) & (month <= 12) & (days.astype("M8[M]") == months)
    return np.where(real, days.astype("M8[us]"), NO_DATE)


def dates_of_numbers(numbers: Floats) -> Array:
    """By its size, a spreadsheet's serial day, a date such as 20240131, or seconds or milliseconds since 1970."""
    times = np.full(len(numbers), NO_DATE)
    serial = (numbers >= 10_000) & (numbers < 80_000)
    times[serial] = np.datetime64("1899-12-30") + np.round(numbers[serial] * 86_400).astype("m8[s]")
    compact = (numbers >= 1900_00_00) & (numbers < 2200_00_00)
    times[compact] = _days(numbers[compact] // 10_000, numbers[compact] // 100 % 100, numbers[compact] % 100)
    for low, high, microseconds in [(1e8, 1e10, 1e6), (1e11, 1e13, 1e3)]:
        since = (numbers >= low) & (numbers < high)
        times[since] = np.round(numbers[since] * microseconds).astype(np.int64).astype("M8[us]")
    return times


def spell_dates(times: pa.Array) -> pa.Array:
    """ISO text, without a time of day or a fraction that is zero."""
    return pc.replace_substring_regex(times.cast(pa.string()), r"( 00:00:00)?\.0+$", "")
