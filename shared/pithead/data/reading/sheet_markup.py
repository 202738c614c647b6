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
PERCENT_FORMATS = (9, 10)
"""Those built in."""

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
        if "content.xml" in archive.namelist():
            xml = archive.read(part := "content.xml")
            shown = _ODS_PERCENT.sub(_ods_percent, xml) if percent else xml
        elif links := linked_parts(archive, "xml"):
            workbook = archive.read(links["workbook"])
            xml = archive.read(part := links[_link_to(sheet, workbook)])
            _refuse_strays(xml, sheet, limits)
            shown, uncomputed = _without_uncomputed(xml, b"fullCalcOnLoad" in workbook)
            if percent and "styles" in links and (styles := _percent_styles(archive.read(links["styles"]))):
                number = _CELL % rb'(?=[^<>]* s="(?:%s)")(?![^<>]* t="[^n])' % styles
                shown = re.sub(rb"%s(?:%s)?%s" % (number, _FORMULA, _VALUE), _xlsx_percent, shown)
        else:
            return Markup()
        if shown == xml:
            return Markup(None, uncomputed)
        with zipfile.ZipFile(copy := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as packed:
            for name in archive.namelist():
                packed.writestr(name, shown if name == part else archive.read(name))
    copy.seek(0)
    return Markup(copy, uncomputed)


def linked_parts(archive: zipfile.ZipFile, suffix: str) -> dict[str, str]:
    """The parts of an xlsx ("xml") or xlsb ("bin") file, by their link's id and by their kind, such as "styles"."""
    names = {name.lower(): name for name in archive.namelist()}
    parts = {}
    for listing in (name for name in names if re.search(rf"_rels/workbook\d*\.{suffix}\.rels$", name)):
        folder = PurePosixPath("/", listing).parent.parent
        parts["workbook"] = names[str(folder / PurePosixPath(listing).stem)[1:]]
        for link in ElementTree.fromstring(archive.read(names[listing])):
            if name := names.get(str(folder / link.get("Target", "").lower())[1:]):
                parts[link.get("Id", "")] = parts[link.get("Type", "").rpartition("/")[2]] = name
    return parts


def _link_to(sheet: str, workbook: bytes) -> str:
    tags = (tag for tag in ElementTree.fromstring(workbook).iterfind(".//{*}sheet") if tag.get("name") == sheet)
    return "".join(link for tag in tags for key, link in tag.items() if key.endswith("}id"))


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
    codes = dict.fromkeys(map(str, PERCENT_FORMATS), "%")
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
