#!/usr/bin/env python3
"""Compute the formulas of alphas.mb with pandas and with MathBlocks, and compare results and times.

cargo build --release --example alphas --features cuda
python host/examples/alphas.py target/release/examples/alphas cpu cuda
"""

import argparse
import subprocess
import tempfile
import time
from collections.abc import Callable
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


def with_pandas(panel: Frames) -> dict[str, Callable[[], Any]]:
    """Windows that pandas lacks use NumPy's views, which are far quicker than `rolling.apply`."""

    def rank(frame: Any) -> Any:
        return frame.rank(axis=1)

    def windows(frame: Any, width: int) -> Any:
        return sliding_window_view(frame.to_numpy(), width, axis=0)

    def correlation(x: Any, y: Any, width: int) -> Any:
        """It is 0 where a window is flat. There pandas gives NaN, infinity or noise."""
        moves = [windows(frame.diff() != 0, width - 1)[1:].any(axis=2) for frame in (x, y)]
        return x.rolling(width).corr(y).iloc[width - 1 :].where(moves[0] & moves[1], 0)

    first, high, low, close, volume = (panel[name] for name in ("open", "high", "low", "close", "volume"))
    returns = close / close.shift(1) - 1

    def peak() -> Any:
        unrest = returns.rolling(20).std(ddof=0).where(returns < 0, close)
        return rank(pd.DataFrame(windows(unrest * unrest, 5).argmax(axis=2)))

    def decay() -> Any:
        decayed = pd.DataFrame(windows(returns, 8) @ np.arange(1.0, 9.0))
        return decayed.div(decayed.abs().sum(axis=1), axis=0)

    return {
        "peak": peak,
        "flow": lambda: -correlation(rank(np.log(volume).diff(2)), rank((close - first) / first), 6),
        "crowding": lambda: -correlation(rank(first), rank(volume), 10),
        "slump": lambda: -rank(low).rolling(9).rank(),
        "reversal": lambda: np.sign(volume.diff(1)) * -close.diff(1),
        "pressure": lambda: -rank(close.rolling(5).cov(volume, ddof=0)),
        "breakout": lambda: (-high.diff(2)).where(high.rolling(20).mean() < high, 0),
        "heat": lambda: -rank(high.rolling(10).std(ddof=0)) * correlation(high, volume, 10),
        "decay": decay,
        "strength": lambda: (close - first) / (high - low + 0.001),
    }


def compare(panel: Frames, name: str, ours: Any, theirs: Any) -> tuple[float, int]:
    """The largest difference, and for how many days pandas had to start afresh.

    Its running sums gather error along a column, which can flip a rank. So a day that differs is computed
    by pandas again, from that day's own history alone.
    """
    # MathBlocks leaves out the first days, which have no whole window.
    skipped, scale = len(panel["close"]) - len(ours), np.abs(ours).max()
    errors = np.abs(ours - theirs.to_numpy()[-len(ours) :]).max(axis=1) / scale
    doubtful = np.flatnonzero(~(errors <= TOLERANCE))[:100]
    for row in doubtful:
        end = skipped + row + 1
        history = {key: frame.iloc[max(0, end - HISTORY) : end].reset_index(drop=True) for key, frame in panel.items()}
        errors[row] = np.abs(ours[row] - with_pandas(history)[name]().to_numpy()[-1]).max() / scale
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
    expected = {name: formula() for name, formula in with_pandas(panel).items()}
    seconds = time.perf_counter() - start
    print(f"pandas {pd.__version__}: {seconds:.2f} s")

    with tempfile.TemporaryDirectory() as directory:
        for name, frame in panel.items():
            np.ascontiguousarray(frame).tofile(Path(directory, name))
        digests = set()
        for device in options.devices:
            command = [options.program, directory, str(options.days), str(options.assets), device]
            *times, digest = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.splitlines()
            for label, ours in (line.split(": ") for line in times):
                print(f"{label}: {float(ours):.4f} s, {seconds / float(ours):.1f} times as fast")
            print(f"  {digest}")
            digests.add(digest)
        if len(digests) > 1:
            raise SystemExit("the devices differ")
        results = {name: np.fromfile(Path(directory, name)).reshape(-1, options.assets) for name in expected}

    found = {name: compare(panel, name, results[name], expected[name]) for name in expected}
    errors, afresh = {name: error for name, (error, _) in found.items()}, sum(n for _, n in found.values())
    print(f"largest difference from pandas: {max(errors.values()):.1e}; it started afresh on {afresh} days")
    if apart := {name: error for name, error in errors.items() if not error <= TOLERANCE}:
        raise SystemExit(f"these differ from pandas: {apart}")


if __name__ == "__main__":
    main()
