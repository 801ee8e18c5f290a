#!/usr/bin/env python3
"""Writes one small panel as pandas, polars and pyarrow save it, for the command's tests.

`--check` compares what the files hold instead, since their bytes change with each release of the writers.
"""

import argparse
import sys
import tempfile
from decimal import Decimal
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

FOLDER = Path(__file__).resolve().parent.parent / "host" / "tests" / "fixtures" / "parquet"


def write(folder: Path) -> None:
    days = pd.to_datetime(["2024-01-30", "2024-01-31", "2024-02-01"])
    wide = pd.DataFrame({"000002": [1.5, 2.5, -3.25], "NA": [None, 20.0, 30.0]}, index=days)
    long = wide.stack().dropna().rename_axis(["date", "ticker"]).rename("close").reset_index()

    wide.to_parquet(folder / "wide-pandas.parquet")
    wide.astype("float32").tz_localize("Asia/Tokyo").to_parquet(folder / "wide-tokyo.parquet", compression="gzip")
    pd.concat({"close": wide, "open": wide + 1}, axis=1).to_parquet(folder / "levels-pandas.parquet")
    long.astype({"ticker": "category"}).set_index(["date", "ticker"]).to_parquet(folder / "long-pandas.parquet")
    zoned = pl.from_pandas(long).with_columns(pl.col("date").dt.replace_time_zone("Australia/Sydney"))
    zoned.reverse().write_parquet(folder / "long-polars.parquet")

    closes = [Decimal(str(close)) for close in long["close"]]
    table = pa.table(
        {
            "symbol": long["ticker"].tolist(),
            "day": long["date"].dt.date.tolist(),
            "close": pa.array(closes, pa.decimal128(12, 4)),
            "tenth": pa.array([close / 10 for close in closes], pa.decimal256(50, 30)),
            "volume": pa.array([1, 2, None, 4, 4_000_000_000], pa.uint32()),
            "huge": [1, 2, 3, 2**53 + 1, 5],
        }
    )
    pq.write_table(table, folder / "long-pyarrow.parquet", row_group_size=2, data_page_version="2.0", compression="lz4")
    spark = pa.Table.from_pandas(long).replace_schema_metadata()
    pq.write_table(spark, folder / "long-int96.parquet", flavor="spark", compression="none", store_schema=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true")
    if not parser.parse_args().check:
        write(FOLDER)
        return
    with tempfile.TemporaryDirectory() as fresh:
        write(Path(fresh))
        for path in Path(fresh).iterdir():
            if pq.read_table(path) != pq.read_table(FOLDER / path.name):
                sys.exit(f"{path.name} is out of date: run {Path(__file__).name}")


if __name__ == "__main__":
    main()
