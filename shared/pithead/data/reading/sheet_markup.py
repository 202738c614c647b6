"""What a sheet's values alone do not tell: percentages, formulas that were never computed, and stray cells."""

import io
import re
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from xml.etree import ElementTree

from pithead.data.reading.options import Limits
from pithead.errors import InputError

STRAY_CELL = "Delete any stray cell far from the table, or save the table as CSV."

_FREE_CELLS = 2**20
_FILLED_COLUMN = re.compile(rb' r="([A-Z]{1,3})\d+"[^>/]*+>\s*+<[^/]')
_FILLED_ROW = re.compile(rb'row [^>]*?\br="(\d{1,9})"[^>/]*+>(?:\s*+<[^>]*/>)*+\s*+<[^/]')
_CELL = rb"<(?P<prefix>(?:\w+:)?)c\b(?P<attributes>%s[^<>/]*+)>\s*+"
_FORMULA = rb"<(?P=prefix)f\b[^<>]*+(?:(?<=/)>|>[^<]*+<[^<>]*+>)\s*+"
_VALUE = rb"<(?P=prefix)v>(?P<value>[^<]++)<[^<>]*+>"
_ODS_PERCENT = re.compile(rb'<table:table-cell\b[^<>]*? office:value-type="percentage"[^<>]*>')


def is_percent_format(code: str) -> bool:
    return "%" in re.sub(r'"[^"]*"|[\\_*].|\[[^\]]*\]', "", code)


def as_percent(share: float) -> str:
    return f"{100 * share:.15g}%"


@dataclass(frozen=True)
class Markup:
    mended: io.BytesIO | None = None
    """A copy of the workbook, if the sheet stores other values than it shows."""
    uncomputed: Sequence[str] = ()
    """The cells, such as B2, whose formula has no stored value."""


def read_markup(path: Path, sheet: str, percent: bool, limits: Limits) -> Markup:
    """Of an xlsx or ods file."""
    uncomputed: list[str] = []
    with zipfile.ZipFile(path) as archive:
        parts = {name.lower(): name for name in archive.namelist()}
        if part := parts.get("content.xml"):
            xml = archive.read(part)
            shown = _ODS_PERCENT.sub(_ods_percent, xml) if percent else xml
        elif links := _links(archive, parts, sheet):
            xml = archive.read(part := links["sheet"])
            _refuse_strays(xml, sheet, limits)
            shown, uncomputed = _without_uncomputed(xml, b"fullCalcOnLoad" in archive.read(links["workbook"]))
            if percent and "styles" in links and (styles := _percent_styles(archive.read(links["styles"]))):
                number = _CELL % rb'(?=[^<>]* s="(?:%s)")(?![^<>]* t="[^n])' % styles
                shown = re.sub(rb"%s(?:%s)?%s" % (number, _FORMULA, _VALUE), _xlsx_percent, shown)
        if not part or shown == xml:
            return Markup(None, uncomputed)
        with zipfile.ZipFile(copy := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as packed:
            for name in parts.values():
                packed.writestr(name, shown if name == part else archive.read(name))
    copy.seek(0)
    return Markup(copy, uncomputed)


def _links(archive: zipfile.ZipFile, parts: dict[str, str], sheet: str) -> dict[str, str] | None:
    """The parts that hold the workbook, its styles and the sheet. None in an xlsb file."""
    listing = next((name for name in parts if re.search(r"_rels/workbook\d*\.xml\.rels$", name)), None)
    if listing is None:
        return None
    folder = PurePosixPath("/", listing).parent.parent
    links = {"workbook": parts[str(folder / PurePosixPath(listing).stem)[1:]]}
    sheets = ElementTree.fromstring(archive.read(links["workbook"])).iterfind(".//{*}sheet")
    wanted = [link for tag in sheets if tag.get("name") == sheet for key, link in tag.items() if key.endswith("}id")]
    for link in ElementTree.fromstring(archive.read(parts[listing])):
        if part := parts.get(str(folder / link.get("Target", "").lower())[1:]):
            links["sheet" if link.get("Id") in wanted else link.get("Type", "").rpartition("/")[2]] = part
    return links if "sheet" in links else None


def _refuse_strays(xml: bytes, sheet: str, limits: Limits) -> None:
    """A sheet is loaded as a full rectangle, however little of it is filled."""
    letters = sorted(set(_FILLED_COLUMN.findall(xml)), key=lambda name: (len(name), name))
    rows = sorted(set(map(int, _FILLED_ROW.findall(xml))))
    if letters and rows:
        left, right = (sum((sign - 64) * 26**at for at, sign in enumerate(letters[end][::-1])) for end in (0, -1))
        area = (right - left + 1) * (rows[-1] - rows[0] + 1)
        if area > 10 * len(letters) * len(rows) and (area > _FREE_CELLS or right - left >= limits.columns):
            corner = f"{letters[-1].decode()}{rows[-1]}"
            raise InputError(f'The sheet "{sheet}" reaches as far as {corner}, but is nearly all empty. {STRAY_CELL}')


def _without_uncomputed(xml: bytes, provisional: bool) -> tuple[bytes, list[str]]:
    """A program that writes a formula stores no value for it or, in a `provisional` workbook, 0 for every one."""
    if not re.search(rb"f[ >](?<=[<:]f.)", xml):
        return xml, []
    formula = re.compile(_CELL % b"" + _FORMULA + b"(?:%s)?" % _VALUE)
    zeros = provisional and all(cell["value"] in (None, b"0") for cell in formula.finditer(xml))
    # A formula that gives empty text has its type, and no value.
    cells = (cell for cell in formula.finditer(xml) if (zeros if cell["value"] else b't="str"' not in cell[0]))
    names = [b"".join(re.findall(rb' r="(\w+)', cell["attributes"])).decode() for cell in cells]
    return formula.sub(rb"<\g<prefix>c\g<attributes>>", xml) if zeros else xml, names


def _percent_styles(xml: bytes) -> bytes:
    styles = ElementTree.fromstring(xml)
    codes = {"9": "%", "10": "%"}
    codes |= {tag.get("numFmtId", ""): tag.get("formatCode", "") for tag in styles.iterfind("{*}numFmts/*")}
    used = [codes.get(tag.get("numFmtId", ""), "") for tag in styles.iterfind("{*}cellXfs/*")]
    return b"|".join(b"%d" % at for at, code in enumerate(used) if is_percent_format(code))


def _xlsx_percent(cell: re.Match[bytes]) -> bytes:
    with suppress(ValueError):
        prefix, attributes = cell["prefix"], cell["attributes"].replace(b' t="n"', b"")
        shown = as_percent(float(cell["value"])).encode()
        return b'<%sc%s t="str"><%sv>%s</%sv>' % (prefix, attributes, prefix, shown, prefix)
    return cell[0]


def _ods_percent(tag: re.Match[bytes]) -> bytes:
    def as_string(value: re.Match[bytes]) -> bytes:
        return b' office:string-value="%s"' % as_percent(float(value[1])).encode()

    return re.sub(
        rb' office:value="(-?\d+\.?\d*(?:[eE][-+]?\d+)?)"', as_string, tag[0].replace(b'"percentage"', b'"string"')
    )
