"""Find a workbook's formulas that have no result, which python-calamine gives as empty cells.

Programs other than spreadsheets write formulas without computing them.
"""

import posixpath
import re
import zipfile
from collections.abc import Iterator
from io import BytesIO
from xml.etree import ElementTree

from fuzzymodels.common.errors import InputError
from fuzzymodels.files.sheet import Content, binary

UNCOMPUTED = "#UNCOMPUTED!"  # stands in such a cell, as a spreadsheet's error code would
RECALCULATE = "Open the workbook in a spreadsheet program, recalculate it and save it."
_SOMEWHERE = f"The workbook has formulas that were never computed. {RECALCULATE}"
_XLSX_INDEX, _XLSX_LINKS, _ODS_CONTENT = "xl/workbook.xml", "xl/_rels/workbook.xml.rels", "content.xml"
_XLSX_FORMULA = re.compile(rb"[<:]f[ >/]")
_ODS_BARE_FORMULA = re.compile(rb"<table:table-cell(?=[^<>]*table:formula=)(?![^<>]*value-type=)[^<>]*/>")


def uncomputed_cells(content: Content, titles: list[str]) -> dict[str, list[tuple[int, int]]]:
    """Return, for each sheet, the row and the column of such cells, counted from 0."""
    found: dict[str, list[tuple[int, int]]] = {title: [] for title in titles}
    with binary(content) as file:
        if not zipfile.is_zipfile(file):
            return found
        archive = zipfile.ZipFile(file)
        if _ODS_CONTENT in archive.namelist() and _ODS_BARE_FORMULA.search(archive.read(_ODS_CONTENT)):
            raise InputError(_SOMEWHERE)
        if _XLSX_INDEX not in archive.namelist():
            return found
        index = ElementTree.fromstring(archive.read(_XLSX_INDEX))
        paths = {link.get("Id"): link.get("Target", "") for link in ElementTree.fromstring(archive.read(_XLSX_LINKS))}
        # XlsxWriter stores 0 as every result, and asks the spreadsheet program to compute them.
        is_stale = any(each.get("fullCalcOnLoad") in ("1", "true") for each in index.iterfind("{*}calcPr"))
        for sheet in index.iterfind("{*}sheets/{*}sheet"):
            if sheet.attrib["name"] in found:
                link = next(value for key, value in sheet.attrib.items() if key.endswith("}id"))
                xml = archive.read(posixpath.normpath(posixpath.join("/xl", paths[link])).lstrip("/"))
                if _XLSX_FORMULA.search(xml):
                    found[sheet.attrib["name"]] = list(_without_result(xml, is_stale))
    return found


def _without_result(xml: bytes, is_stale: bool) -> Iterator[tuple[int, int]]:
    for _, element in ElementTree.iterparse(BytesIO(xml)):
        if not element.tag.endswith("}row"):
            continue
        namespace = element.tag.removesuffix("row")
        for cell in element:
            if cell.find(f"{namespace}f") is None:
                continue
            result = cell.findtext(f"{namespace}v")
            is_empty_text = result == "" and cell.get("t") == "str"
            if (not result and not is_empty_text) or (is_stale and result == "0"):
                yield _position(cell.get("r"))
        element.clear()


def _position(reference: str | None) -> tuple[int, int]:
    from openpyxl.utils import coordinate_to_tuple

    if reference is None:
        raise InputError(_SOMEWHERE)
    row, column = coordinate_to_tuple(reference)
    return row - 1, column - 1
