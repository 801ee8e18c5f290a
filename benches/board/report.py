"""The results of a run as Markdown. A ratio is our time over a peer's, so below 1 we are faster."""

import math
import statistics
from collections.abc import Iterable, Iterator
from typing import Any

Json = dict[str, Any]
Goal = tuple[str, str, bool]
"""What is asked, what was measured, and whether that meets it."""

NAMES = {
    "numpy": "NumPy",
    "scipy": "SciPy",
    "bottleneck": "Bottleneck",
    "torch": "PyTorch",
    "compiled": "torch.compile",
    "cupy": "CuPy",
}
RESIDENT, TRANSFERS = "time", "time_with_transfers"


def fastest(row: Json, clock: str = RESIDENT) -> str | None:
    timed = [name for name, peer in row["peers"].items() if peer.get(clock)]
    return min(timed, key=lambda name: row["peers"][name][clock], default=None)


def ratio(row: Json, clock: str = RESIDENT, peer: str | None = None) -> float:
    """To that peer, or to the fastest. It is NaN after a failure, so it meets no goal."""
    ours, theirs = row["ours"].get(clock), row["peers"].get(peer or fastest(row, clock), {}).get(clock)
    return ours / theirs if ours and theirs else math.nan


def largest(results: Json) -> list[Json]:
    """Each job's row of the greatest size."""
    return list({row["job"]: row for row in results["rows"]}.values())


def number(value: float | None) -> str:
    if value is None or math.isnan(value):
        return "failed"
    return f"{value:,.0f}" if value >= 99.5 else f"{value:#.3g}" if value >= 1 else f"{value:#.2g}"


def size(count: int) -> str:
    return f"2^{count.bit_length() - 1}" if count > 4096 and count.bit_count() == 1 else f"{count:,}"


def mebibytes(measured: Json) -> str:
    return number(measured["memory"] / 2**20) if measured.get("memory") else "?"


def table(header: list[str], rows: Iterable[Iterable[str]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [header, ["---"] * len(header), *rows])


def columns(results: Json) -> dict[str, tuple[str, str]]:
    if results["device"] == "cpu":
        return {tier: (tier, RESIDENT) for tier in ("small", "large")}
    clocks = {"": RESIDENT, ", transfers": TRANSFERS}
    both = {tier + label: (tier, clock) for tier in ("small", "large") for label, clock in clocks.items()}
    return both | {"largest": ("largest", RESIDENT)}


def ratios(results: Json) -> dict[str, dict[str, float]]:
    """By column, then by job. A population's preparation stands for its transfers, and is reported apart."""
    return {
        label: {
            row["job"]: ratio(row, clock)
            for row in results["rows"]
            if row["tier"] == tier and (clock == RESIDENT or "node_rows" not in row)
        }
        for label, (tier, clock) in columns(results).items()
    }


def geometric_mean(values: Iterable[float]) -> float:
    known = [value for value in values if not math.isnan(value)]
    return statistics.geometric_mean(known) if known else math.nan


def scoreboard(results: Json) -> str:
    by_column, lines = ratios(results), []
    for row in largest(results):
        name = fastest(row) or "none"
        peer = row["peers"].get(name, {})
        cells = [number(column[row["job"]]) if row["job"] in column else "" for column in by_column.values()]
        times = [number(row["ours"].get(RESIDENT)), NAMES.get(name, name), number(peer.get(RESIDENT))]
        lines.append([row["job"], *cells, size(row["size"]), *times, mebibytes(row["ours"]), mebibytes(peer)])
    means = [f"**{number(geometric_mean(column.values()))}**" for column in by_column.values()]
    details = ["last size", "ours, µs", "fastest peer", "peer, µs", "ours, MiB", "peer, MiB"]
    return table(["job", *by_column, *details], [*lines, ["**geometric mean**", *means, *[""] * len(details)]])


def for_all(asked: str, values: dict[str, float], limit: float, at_least: bool = False) -> Iterator[Goal]:
    if values:
        sign = -1 if at_least else 1
        worst_first = sorted(values, key=lambda job: -math.inf if math.isnan(values[job]) else -sign * values[job])
        missed = [job for job in worst_first if not sign * values[job] <= sign * limit]
        listed = "; ".join(f"{job} {number(values[job])}" for job in missed[:5] or worst_first[:1])
        counted = f"{len(values) - len(missed)} of {len(values)}; worst: {listed}"
        yield asked, counted if len(values) > 1 else number(values[worst_first[0]]), not missed


def job_goals(results: Json) -> Iterator[Goal]:
    def rows(goal: str) -> list[Json]:
        return [row for row in largest(results) if row["goal"] == goal]

    def within(goal: str, peer: str | None) -> dict[str, float]:
        return {row["job"]: ratio(row, peer=peer) for row in rows(goal)}

    def faster(goal: str, subject: str, peer: str, factor: float) -> Iterator[Goal]:
        speeds = {job: 1 / value for job, value in within(goal, peer).items()}
        return for_all(f"{subject}: at least {factor} times as fast as {NAMES[peer]}", speeds, factor, at_least=True)

    def rates(goal: str, amount: str) -> dict[str, float]:
        return {row["job"]: row.get(amount, math.nan) / (row["ours"].get(RESIDENT) or math.nan) for row in rows(goal)}

    if results["device"] == "cpu":
        yield from faster("black-scholes", "Black-Scholes", "numpy", 2)
        yield from faster("formulas", "formulas", "numpy", 3)
        return
    copy = results.get("copy", {}).get("bandwidth", math.nan)
    shares = {job: 100 * rate / copy for job, rate in rates("bandwidth", "bytes_moved").items()}
    yield from for_all("element-wise and reductions: at least 90% of copy bandwidth", shares, 90, at_least=True)
    yield from for_all("element-wise and reductions: no slower than PyTorch", within("bandwidth", "torch"), 1)
    yield from for_all("scans: within 1.25 times PyTorch", within("scan", "torch"), 1.25)
    yield from for_all("sort, quantiles, FFT, product: within 1.5 times the fastest peer", within("near", None), 1.5)
    yield from faster("fused", "max(a x + y, 0)", "torch", 2.2)
    yield from faster("black-scholes", "Black-Scholes", "torch", 3)
    billions = {job: rate / 1e3 for job, rate in rates("formulas", "node_rows").items()}
    yield from for_all("formulas: at least 100 billion node-rows a second", billions, 100, at_least=True)


def goals(results: Json) -> Iterator[Goal]:
    every = {f"{job} ({label})": value for label, column in ratios(results).items() for job, value in column.items()}
    if every:
        mean = geometric_mean(every.values())
        yield f"geometric mean of {len(every)} ratios: below 1", number(mean), mean < 1
        yield from for_all("no ratio above 3", every, 3)
    yield from job_goals(results)
    if contracts := results.get("contracts"):
        statistic, limit = ("p95", 1) if results["device"] == "cpu" else ("median", 25)
        times = {name: measured.get(statistic, math.nan) for name, measured in contracts.items()}
        middle = statistics.median(math.inf if math.isnan(time) else time for time in times.values())
        yield from for_all(f"contract shapes: each warm {statistic} under 1,000 µs", times, 1000)
        yield f"contract shapes: the median of those at most {limit} µs", number(middle), middle <= limit
    if "first_result" in results:
        seconds = results["first_result"].get("seconds", math.nan)
        yield "first result of ten nodes, with an empty driver cache: under 3 s", number(seconds), seconds < 3


def programs(results: Json) -> Iterator[str]:
    """The fused, batch and population jobs beside each peer, not only the fastest."""
    for row in largest(results):
        if row["group"] != "programs":
            continue
        parts = []
        for name, measured in {"ours": row["ours"], **row["peers"]}.items():
            part = f"{NAMES.get(name, name)} {number(measured.get(RESIDENT))}{' µs' * bool(measured.get(RESIDENT))}"
            if "node_rows" in row and measured.get(RESIDENT):
                notes = [f"{number(row['node_rows'] / measured[RESIDENT] / 1e3)} billion node-rows a second"]
                notes += [f"{number(measured['preparation'])} µs to prepare"] if measured.get("preparation") else []
                notes += [f"{measured['invalid']} invalid"] if "invalid" in measured else []
                notes += [f"from {measured['formulas']:,} formulas"] if "formulas" in measured else []
                notes += [f"{measured['agreeing']:.1%} of scores agree"] if "agreeing" in measured else []
                part += f" ({', '.join(notes)})"
            parts.append(part)
        yield f"- **{row['job']}**, {size(row['size'])}: {'; '.join(parts)}."


def failures(results: Json) -> list[str]:
    everything = {name: results.get(name, {}) for name in ("copy", "first_result")} | results.get("contracts", {})
    for row in results["rows"]:
        for name, measured in {"ours": row["ours"], **row["peers"]}.items():
            everything[f"{row['job']}, {row['tier']}, {NAMES.get(name, name)}"] = measured
    failed = {subject: measured["error"] for subject, measured in everything.items() if "error" in measured}
    return [f"- Failed: {subject}: {' '.join(error.split())}" for subject, error in failed.items()]


def markdown(results: Json) -> str:
    versions = ", ".join(f"{NAMES.get(name, name)} {version}" for name, version in results.get("versions", {}).items())
    setting = f"{results['worker']}; {results['processor']}. Peers: {versions or 'none'}."
    if results["device"] == "cpu":
        setting += f" Threads for us, BLAS, faer and numexpr: {results['threads']}. The other peers use one."
        setting += " The memory of NumPy, SciPy and Bottleneck is what tracemalloc sees, without LAPACK's workspace."
    else:
        setting += " Our memory for a batch is that of its columns."
    if "bandwidth" in results.get("copy", {}):
        setting += f" A copy on the device moves {number(results['copy']['bandwidth'] / 1e3)} GB/s."
    if results["quick"]:
        setting += " **A quick run: these times mean nothing.**"
    verdicts = [(asked, measured, "met" if met else "**missed**") for asked, measured, met in goals(results)]
    parts = [setting, table(["goal", "measured", "verdict"], verdicts), scoreboard(results) if results["rows"] else ""]
    return "\n\n".join(filter(None, [*parts, "\n".join(programs(results)), "\n".join(failures(results))]))
