#!/usr/bin/env python3
"""Compute the formulas of alphas.mb with pandas and with MathBlocks, and compare results and times.

cargo build --release --example alphas --features cuda
python host/examples/alphas.py target/release/examples/alphas cpu cuda
"""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

Frames = dict[str, Any]
# Of a result's largest magnitude.
TOLERANCE = 1e-7
# The days that the longest formula looks at.
HISTORY = 25


def generate(days: int, assets: int) -> Frames:
    random = np.random.default_rng(101)
    close = 100 * np.exp(np.cumsum(0.005 * random.standard_normal((days, assets)), axis=0))
    first = close * np.exp(0.01 * random.standard_normal((days, assets)))
    panel = {
        "open": first,
        "close": close,
        "high": np.maximum(first, close) * (1 + 0.01 * random.random((days, assets))),
        "low": np.minimum(first, close) * (1 - 0.01 * random.random((days, assets))),
        "volume": np.exp(13 + 0.5 * random.standard_normal((days, assets))),
    }
    return {name: pd.DataFrame(values) for name, values in panel.items()}


def with_pandas(panel: Frames) -> Frames:
    """Windows that pandas lacks use NumPy's views, which are far quicker than `rolling.apply`."""

    def rank(frame: Any) -> Any:
        return frame.rank(axis=1)

    def windows(frame: Any, width: int) -> Any:
        return sliding_window_view(frame.to_numpy(), width, axis=0)

    def correlation(x: Any, y: Any, width: int) -> Any:
        return x.rolling(width).corr(y).replace([np.inf, -np.inf], np.nan).fillna(0)

    first, high, low, close, volume = (panel[name] for name in ("open", "high", "low", "close", "volume"))
    returns = close / close.shift(1) - 1
    unrest = returns.rolling(20).std(ddof=0).where(returns < 0, close)
    decayed = pd.DataFrame(windows(returns, 8) @ np.arange(1.0, 9.0))
    return {
        "peak": rank(pd.DataFrame(windows(unrest * unrest, 5).argmax(axis=2))),
        "flow": -correlation(rank(np.log(volume).diff(2)), rank((close - first) / first), 6),
        "crowding": -correlation(rank(first), rank(volume), 10),
        "slump": -rank(low).rolling(9).rank(),
        "reversal": np.sign(volume.diff(1)) * -close.diff(1),
        "pressure": -rank(close.rolling(5).cov(volume, ddof=0)),
        "breakout": (-high.diff(2)).where(high.rolling(20).mean() < high, 0),
        "heat": -rank(high.rolling(10).std(ddof=0)) * correlation(high, volume, 10),
        "decay": decayed.div(decayed.abs().sum(axis=1), axis=0),
        "strength": (close - first) / (high - low + 0.001),
    }


def compare(panel: Frames, name: str, ours: Any, theirs: Any) -> tuple[float, int]:
    """The largest difference, and for how many days pandas had to start afresh.

    Its running sums gather error along a column, which can flip a rank or make a flat window look uneven.
    So a day that differs is computed by pandas again, from that day's own history alone.
    """
    # MathBlocks leaves out the first days, which have no whole window.
    skipped, scale = len(panel["close"]) - len(ours), np.abs(ours).max()
    errors = np.abs(ours - theirs.to_numpy()[-len(ours) :]).max(axis=1) / scale
    doubtful = np.flatnonzero(~(errors <= TOLERANCE))[:100]
    for row in doubtful:
        end = skipped + row + 1
        history = {key: frame.iloc[max(0, end - HISTORY) : end].reset_index(drop=True) for key, frame in panel.items()}
        errors[row] = np.abs(ours[row] - with_pandas(history)[name].to_numpy()[-1]).max() / scale
    return float(errors.max()), len(doubtful)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("program", help="the built example")
    parser.add_argument("devices", nargs="+", choices=["cpu", "cuda"])
    parser.add_argument("--days", type=int, default=2500)
    parser.add_argument("--assets", type=int, default=4000)
    options = parser.parse_args()

    panel = generate(options.days, options.assets)
    start = time.perf_counter()
    expected = with_pandas(panel)
    seconds = time.perf_counter() - start
    print(f"pandas {pd.__version__}: {seconds:.2f} s")

    with tempfile.TemporaryDirectory() as directory:
        for name, frame in panel.items():
            np.ascontiguousarray(frame).tofile(Path(directory, name))
        for device in options.devices:
            command = [options.program, directory, str(options.days), str(options.assets), device]
            *times, digest = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.splitlines()
            for label, ours in (line.split(": ") for line in times):
                print(f"{label}: {float(ours):.4f} s, {seconds / float(ours):.1f} times as fast")
            results = {name: np.fromfile(Path(directory, name)).reshape(-1, options.assets) for name in expected}
            found = {name: compare(panel, name, results[name], expected[name]) for name in expected}
            errors, afresh = {name: error for name, (error, _) in found.items()}, sum(n for _, n in found.values())
            print(
                f"  {digest}\n  largest difference: {max(errors.values()):.1e}; pandas started afresh on {afresh} days"
            )
            if apart := {name: error for name, error in errors.items() if not error <= TOLERANCE}:
                raise SystemExit(f"these differ from pandas: {apart}")


if __name__ == "__main__":
    main()
