#!/usr/bin/env python3
"""Writes examples/prices.csv: made-up daily prices of a random walk. `--check` compares instead."""

import argparse
import random
import sys
from datetime import date, timedelta
from pathlib import Path

TARGET = Path(__file__).resolve().parent.parent / "examples" / "prices.csv"
DAYS = 120
STORMY_DAYS = range(60, 85)


def table() -> str:
    # Python keeps the sequence of `random()` the same in every release, but not that of its other draws.
    draw = random.Random(2024).random
    day, cents, lines = date(2024, 1, 2), 10_000, ["date,price,volume"]
    for position in range(DAYS):
        shock = draw() + draw() + draw() - 1.5
        cents = round(cents * (1 + shock * (0.05 if position in STORMY_DAYS else 0.015)))
        volume = round(200_000 + 300_000 * abs(shock) + 50_000 * draw())
        lines.append(f"{day},{cents // 100}.{cents % 100:02},{volume}")
        day += timedelta(days=3 if day.weekday() == 4 else 1)
    return "\n".join(lines) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true")
    if not parser.parse_args().check:
        TARGET.write_text(table(), encoding="utf-8", newline="\n")
    elif TARGET.read_text(encoding="utf-8") != table():
        sys.exit(f"{TARGET.name} is out of date: run {Path(__file__).name}")


if __name__ == "__main__":
    main()
