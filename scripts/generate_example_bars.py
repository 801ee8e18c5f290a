#!/usr/bin/env python3
"""Writes the made-up data in examples/factors. `--check` compares instead. It needs pyarrow."""

import argparse
import random
import sys
from collections.abc import Iterator
from datetime import date, timedelta
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

FOLDER = Path(__file__).resolve().parent.parent / "examples" / "factors"
DAYS = 250
SECTORS = ["Energy", "Finance", "Health", "Technology"]
TICKERS = [f"{sector[0]}{letter}X" for sector in SECTORS for letter in "ABCDEFGH"]
LISTED = {"EBX": 40, "FDX": 75, "HAX": 120, "TCX": 15, "THX": 190}
DELISTED = {"EGX": 200, "FAX": 160}
# A halted asset has no rows. A suspended one repeats its last price, without volume.
HALTED = {"ECX": range(60, 66), "HFX": range(140, 143), "TAX": range(100, 101)}
SUSPENDED = {"FBX": range(80, 110), "TEX": range(170, 195)}


def weekdays() -> Iterator[date]:
    day = date(2024, 1, 2)
    for _ in range(DAYS):
        yield day
        day += timedelta(days=3 if day.weekday() == 4 else 1)


def bars() -> Iterator[dict[str, Any]]:
    """Prices follow their sector, and give back a part of their own last move."""
    # Python keeps the sequence of `random()` the same in every release, but not that of its other draws.
    draw = random.Random(2024).random

    def shock() -> float:
        return 2 * (draw() + draw() + draw() - 1.5)

    cents = {ticker: round(2_000 + 10_000 * draw()) for ticker in TICKERS}
    moves = dict.fromkeys(TICKERS, 0.0)
    for position, day in enumerate(weekdays()):
        trends = {sector[0]: 0.007 * shock() for sector in SECTORS}
        for ticker in TICKERS:
            is_listed = LISTED.get(ticker, 0) <= position < DELISTED.get(ticker, DAYS)
            if not is_listed or position in HALTED.get(ticker, ()):
                continue
            start = high = low = close = cents[ticker]
            volume = 0
            if position not in SUSPENDED.get(ticker, ()):
                moves[ticker] = 0.014 * shock() - 0.12 * moves[ticker]
                start = round(close * (1 + 0.004 * shock()))
                close = cents[ticker] = round(close * (1 + trends[ticker[0]] + moves[ticker]))
                high = round(max(start, close) * (1 + 0.008 * draw()))
                low = round(min(start, close) * (1 - 0.008 * draw()))
                volume = 100 * round(500 + 40_000 * abs(moves[ticker]) + 600 * draw())
            prices = {"open": start / 100, "high": high / 100, "low": low / 100, "close": close / 100}
            yield {"date": day, "ticker": ticker, **prices, "volume": volume}


def sectors() -> str:
    names = {sector[0]: sector for sector in SECTORS}
    return "ticker,sector\n" + "".join(f"{ticker},{names[ticker[0]]}\n" for ticker in TICKERS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true")
    table = pa.Table.from_pylist(list(bars()))
    if not parser.parse_args().check:
        pq.write_table(table, FOLDER / "bars.parquet", compression="zstd", use_dictionary=["date", "ticker"])
        (FOLDER / "sectors.csv").write_text(sectors(), encoding="utf-8", newline="\n")
    elif pq.read_table(FOLDER / "bars.parquet") != table or (FOLDER / "sectors.csv").read_text("utf-8") != sectors():
        sys.exit(f"{FOLDER} is out of date: run {Path(__file__).name}")


if __name__ == "__main__":
    main()
