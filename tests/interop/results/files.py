"""Small result files, and candles to go with them."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import polars as pl
import xlsxwriter

START = datetime(2025, 1, 13, tzinfo=UTC)


def at(hours):
    return START + timedelta(hours=hours)


def stamp(hours, layout="%Y-%m-%d %H:%M:%S"):
    return at(hours).strftime(layout)


def ms(hours):
    return int(at(hours).timestamp() * 1000)


def csv(*lines, name="result.csv"):
    Path(name).write_text("\n".join(lines) + "\n", encoding="utf-8")
    return name


def as_json(document, name="result.json"):
    Path(name).write_text(json.dumps(document))
    return name


def xlsx(sheets, name="result.xlsx"):
    with xlsxwriter.Workbook(name, {"default_date_format": "yyyy-mm-dd hh:mm", "remove_timezone": True}) as book:
        for title, rows in sheets.items():
            sheet = book.add_worksheet(title)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return name


def candles(*closes):
    """Hourly from `START`. Each opens at the close before it."""
    closes = [float(close) for close in closes]
    frame = pl.DataFrame({"time": map(at, range(len(closes))), "open": [closes[0], *closes[:-1]], "close": closes})
    return frame.with_columns(high=pl.max_horizontal("open", "close"), low=pl.min_horizontal("open", "close"), volume=1)


def codes(result):
    return {warning.code for warning in result.warnings}


def listed(run, *columns):
    return [
        tuple(round(cell, 6) if isinstance(cell, float) else cell for cell in row) for row in run.trades[columns].rows()
    ]
