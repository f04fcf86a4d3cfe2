"""Rows of cells, saved in each of the layouts that users bring."""

import csv
import io
import zipfile
from datetime import datetime
from typing import NamedTuple
from xml.sax.saxutils import escape

import openpyxl
import xlwt


class Percent(NamedTuple):
    """A share that a workbook shows as a percentage."""

    share: float


def delimited(path, rows, delimiter=",", encoding="utf-8"):
    csv.writer(text := io.StringIO(), delimiter=delimiter).writerows(rows)
    path.write_bytes(text.getvalue().encode(encoding))
    return path


def aligned(path, rows, side=str.rjust, gap=" "):
    widths = [max(len(str(cell)) for cell in column) for column in zip(*rows, strict=True)]
    lines = [gap.join(map(side, map(str, row), widths)) for row in rows]
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return path


def xlsx(path, rows, merged=0):
    """The first cell under the header is ``merged`` over that many more rows."""
    book = openpyxl.Workbook()
    for down, row in enumerate(rows, 1):
        for across, value in enumerate(row, 1):
            cell = book.active.cell(down, across)
            if isinstance(value, Percent):
                value, cell.number_format = value.share, "0.0%"
            cell.value = None if value == "" else value
    if merged:
        book.active.merge_cells(f"A2:A{2 + merged}")
    book.save(path)
    return path


def xls(path, rows, merged=0):
    book = xlwt.Workbook()
    sheet = book.add_sheet("Data", cell_overwrite_ok=True)
    styles = {Percent: "0.0%", datetime: "DD/MM/YYYY hh:mm"}
    styles = {kind: xlwt.easyxf(num_format_str=form) for kind, form in styles.items()}
    for down, row in enumerate(rows):
        for across, value in enumerate(row):
            style = styles.get(type(value), xlwt.Style.default_style)
            sheet.write(down, across, value.share if isinstance(value, Percent) else value, style)
    if merged:
        sheet.merge(1, 1 + merged, 0, 0)
    book.save(path)
    return path


def ods(path, rows, merged=0):
    """After the OpenDocument 1.2 standard, with the empty rows that LibreOffice adds at the end."""

    def cell(value, spanned):
        kind, text = 'office:value-type="string"', f"<text:p>{escape(str(value))}</text:p>"
        if value == "":
            return "<table:table-cell/>"
        if isinstance(value, Percent):
            kind = f'office:value-type="percentage" office:value="{value.share}"'
        elif isinstance(value, datetime):
            kind = f'office:value-type="date" office:date-value="{value.isoformat()}"'
        elif not isinstance(value, str):
            kind = f'office:value-type="float" office:value="{value}"'
        span = f'table:number-rows-spanned="{spanned + 1}"'
        return f"<table:table-cell {kind} {span}>{text}</table:table-cell>"

    body = "".join(
        "<table:table-row>"
        + "".join(cell(v, merged * ((down, across) == (1, 0))) for across, v in enumerate(row))
        + "</table:table-row>"
        for down, row in enumerate(rows)
    )
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text", "manifest")
    )
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", f"<manifest:manifest {spaces}/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {spaces}><office:body><office:spreadsheet>"
            f'<table:table table:name="Data">{body}'
            '<table:table-row table:number-rows-repeated="1048000">'
            '<table:table-cell table:number-columns-repeated="1024"/></table:table-row>'
            "</table:table></office:spreadsheet></office:body></office:document-content>",
        )
    return path


WORKBOOKS = {"xlsx": xlsx, "xls": xls, "ods": ods}
