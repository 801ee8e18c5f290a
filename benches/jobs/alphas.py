"""The signals of alphas.mb in KunQuant and polars, in float64, on a panel with late listings."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

DAYS, ASSETS = 2500, 4000
FIELDS = ("open", "high", "low", "close", "volume")
Jobs = dict[str, Callable[[], float]]
Factor = Any
Function = Callable[..., Factor]


def panel() -> dict[str, NDArray[np.float64]]:
    rng = np.random.default_rng(1)
    listed = np.where(rng.random(ASSETS) < 0.2, rng.integers(DAYS, size=ASSETS), 0)
    walks = (50 * np.cumprod(1 + rng.uniform(-0.035, 0.035, (DAYS, ASSETS)), 0) for _ in FIELDS)
    is_hole = np.arange(DAYS)[:, None] < listed
    return {name: np.where(is_hole, np.nan, walk) for name, walk in zip(FIELDS, walks, strict=True)}


def signals(f: dict[str, Function], fields: list[Factor]) -> list[Factor]:
    """The ten formulas, from a library's functions."""
    opening, high, low, close, volume = fields
    rank, corr = f["rank"], f["corr"]

    def delta(x: Factor, days: int) -> Factor:
        return x - f["delay"](x, days)

    returns = close / f["delay"](close, 1) - 1
    unrest = f["if"](returns < 0, f["std"](returns, 20), close)
    return [
        rank(f["argmax"](unrest * unrest, 5)),
        -1 * corr(rank(delta(f["log"](volume), 2)), rank((close - opening) / opening), 6),
        -1 * corr(rank(opening), rank(volume), 10),
        -1 * f["ts_rank"](rank(low), 9),
        f["sign"](delta(volume, 1)) * (-1 * delta(close, 1)),
        -1 * rank(f["cov"](close, volume, 5)),
        f["if"](f["mean"](high, 20) < high, -1 * delta(high, 2), 0 * high),
        -1 * rank(f["std"](high, 10)) * corr(high, volume, 10),
        f["scale"](f["decay"](returns, 8)),
        (close - opening) / (high - low + 0.001),
    ]


def in_kunquant(threads: int | None) -> Jobs:
    """On the GPU, with the data in place, if there are no threads."""
    from KunQuant import Driver, Op, Stage, ops

    functions: dict[str, Function] = {
        "rank": Op.Rank,
        "scale": Op.Scale,
        "delay": ops.BackRef,
        "if": ops.Select,
        "log": ops.Log,
        "sign": ops.Sign,
        "mean": ops.WindowedAvg,
        "std": ops.WindowedStddev,
        "argmax": ops.TsArgMax,
        "ts_rank": ops.TsRank,
        "decay": ops.DecayLinear,
        "corr": lambda x, y, width: ops.WindowedCorrelation(x, width, y),
        "cov": lambda x, y, width: ops.WindowedCovariance(x, width, y),
    }
    builder = Op.Builder()
    with builder:
        for k, signal in enumerate(signals(functions, [Op.Input(name) for name in FIELDS])):
            Op.Output(signal, f"signal{k}")
    settings: dict[str, object] = {
        "dtype": "double",
        "input_layout": "TS",
        "output_layout": "TS",
        "options": {"opt_reduce": True},
    }
    if not threads:
        settings |= {"blocking_len": 1, "partition_factor": 2}
    modules = [("alphas", Stage.Function(builder.ops), Driver.KunCompilerConfig(**settings))]
    data = panel()
    if threads:
        from KunQuant.jit import cfake
        from KunQuant.runner import KunRunner

        library = cfake.compileit(modules, "alphas", cfake.CppCompilerConfig())
        pool = KunRunner.createMultiThreadExecutor(threads)
        return {
            "alphas, late listings": lambda: len(KunRunner.runGraph(pool, library.getModule("alphas"), data, 0, DAYS))
        }

    import cupy
    from KunQuant.jit import KunMLIR, cuda

    target = cuda.CudaCompilerConfig(gpu_arch=f"sm_{cupy.cuda.Device().compute_capability}")
    module, executor = cuda.compileit(modules, "alphas", target).getModule("alphas"), KunMLIR.Executor()
    inputs = {name: cupy.asarray(cells) for name, cells in data.items()}
    outputs = {f"signal{k}": cupy.empty((DAYS, ASSETS)) for k in range(10)}

    def run() -> float:
        executor.runGraph(module, inputs, outputs=outputs, use_cuda_graph=True)
        executor.synchronize()
        return len(outputs)

    return {"alphas, late listings": run}


def in_polars() -> Jobs:
    """On a long table, sorted by asset and day. A window's or a day's result is a column of its own."""
    import polars as pl

    keys = {"asset": np.repeat(np.arange(ASSETS), DAYS), "day": np.tile(np.arange(DAYS), ASSETS)}
    table = pl.DataFrame(keys | {name: cells.T.ravel() for name, cells in panel().items()}, nan_to_null=True)
    columns: list[Factor] = []

    def over(key: str, function: Function) -> Function:
        def add(*operands: Factor) -> Factor:
            columns.append(function(*operands).over(key).alias(f"column{len(columns)}"))
            return pl.col(f"column{len(columns) - 1}")

        return add

    def argmax(x: Factor, width: int) -> Factor:
        top = x.rolling_max(width)
        return pl.coalesce(pl.when(x.shift(width - 1 - k) == top).then(k) for k in range(width))

    windows: dict[str, Function] = {
        "delay": pl.Expr.shift,
        "mean": pl.Expr.rolling_mean,
        "std": pl.Expr.rolling_std,
        "ts_rank": pl.Expr.rolling_rank,
        "argmax": argmax,
        "decay": lambda x, width: sum(x.shift(k) * (width - k) for k in range(width)) / (width * (width + 1) / 2),
        "corr": lambda x, y, width: pl.rolling_corr(x, y, window_size=width),
        "cov": lambda x, y, width: pl.rolling_cov(x, y, window_size=width),
    }
    functions: dict[str, Function] = {name: over("asset", function) for name, function in windows.items()}
    functions |= {
        "rank": over("day", lambda x: x.rank() / x.count()),
        "scale": over("day", lambda x: x / x.abs().sum()),
        "if": lambda test, x, y: pl.when(test).then(x).when(~test).then(y),
        "log": pl.Expr.log,
        "sign": pl.Expr.sign,
    }
    outputs = signals(functions, [pl.col(name) for name in FIELDS])
    query = table.lazy()
    for column in columns:
        query = query.with_columns(column)
    query = query.select(output.alias(f"signal{k}") for k, output in enumerate(outputs))
    return {"alphas, late listings": lambda: query.collect().width}
