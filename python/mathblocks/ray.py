"""Studies and generations on a Ray cluster, with the result of a single process. It needs `mathblocks[ray]`.

This module only cuts the work into shards and merges what comes back. Ray places the tasks, and runs one again if its
process or its machine is lost. A shard gives the same bits wherever and however often it runs.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from itertools import pairwise
from typing import Any

import numpy as np

from ._context import Context, texts_of
from ._generation import Candidates, Losses, Tokens
from ._numbers import whole
from ._progress import Watcher, watching
from ._report import Report
from ._study import Study, StudyState
from ._worker import Worker
from .errors import Error, InputError

try:
    import ray
except ImportError as missing:
    raise ImportError('mathblocks.ray needs Ray: pip install "mathblocks[ray]"') from missing

# Enough that a GPU can take many shards while a core takes one, and that a lost one is a small loss.
SHARDS_FOR_A_SLOT = 16


@cache
def _worker(device: str) -> Worker:
    return Worker(device, threads=1)


def _own_gpu() -> str:
    """The GPU that Ray has given this task. The process's next task may get another, so it must see them all."""
    given = str(ray.get_gpu_ids()[0])
    if not given.isdigit():
        return "cuda"
    os.environ.pop("CUDA_VISIBLE_DEVICES", None)
    return f"cuda:{given}"


def _call(work: Callable[..., Any], device: str, *arguments: Any) -> Any:
    try:
        return work(_worker(_own_gpu() if device == "cuda" else device), *arguments)
    except Error as error:
        # It comes back as it is, with its attributes. Another try would only repeat it.
        return error


_TASKS: dict[str, Any] = {
    "cpu": ray.remote(num_cpus=1, max_retries=10)(_call),
    # By default a GPU task ends its process, and the kernels that are loaded would go with it. An environment of
    # their own keeps other tasks out of the processes that stay.
    "cuda": ray.remote(
        num_cpus=0, num_gpus=1, max_calls=0, max_retries=10, runtime_env={"env_vars": {"MATHBLOCKS_RAY": "1"}}
    )(_call),
}


def _slots(cpus: int | None, gpus: int | None) -> list[str]:
    """The device of each task that may run at once."""
    if not ray.is_initialized():
        raise InputError("connect to a cluster first, with `ray.init`")
    slots = []
    for device, resource, wanted in [("cuda", "GPU", gpus), ("cpu", "CPU", cpus)]:
        present = int(ray.cluster_resources().get(resource, 0))
        if wanted and not present:
            raise InputError(f"the work is to run on {wanted} {resource}(s), and the cluster has none")
        slots += [device] * (present if wanted is None else whole(wanted, f"the number of {resource}s"))
    if not slots:
        raise InputError("the work has no CPU and no GPU to run on")
    return slots


def _each(work: Callable[..., Any], shards: list[tuple[Any, ...]], slots: list[str]) -> Iterator[tuple[int, Any]]:
    """The position and the result of each shard, as they end. The next goes to the kind of device that is free."""
    waiting = iter(enumerate(shards))
    running: dict[Any, tuple[int, str]] = {}

    def submit(device: str) -> None:
        if shard := next(waiting, None):
            running[_TASKS[device].remote(work, device, *shard[1])] = shard[0], device

    try:
        for device in slots:
            submit(device)
        while running:
            (ended,), _ = ray.wait(list(running))
            position, device = running.pop(ended)
            result = ray.get(ended)
            if isinstance(result, Error):
                raise result
            submit(device)
            yield position, result
    finally:
        for task in running:
            ray.cancel(task)


def _first_pass(worker: Worker, study: Study, part: int, parts: int) -> StudyState:
    return study.run_shard(part, parts, device=worker)


def _replay(worker: Worker, study: Study, state: StudyState, part: int, parts: int) -> str:
    return study._replay(state, part, parts, worker)


def run_study(
    study: Study,
    *,
    cpus: int | None = None,
    gpus: int | None = None,
    shards: int | None = None,
    progress: Watcher = False,
) -> Report:
    """Runs a study on so many `cpus` and `gpus` at once, which by default are all that the cluster has.

    The replays that make quantiles exact are shared too. A file of rows must have the same path on every machine.
    """
    slots = _slots(cpus, gpus)
    parts = SHARDS_FOR_A_SLOT * len(slots) if shards is None else whole(shards, "the number of shards", 1)
    skip_invalid = study._questions.skip_invalid
    shared = ray.put(study)
    with watching(progress) as report:

        def run_pass(number: int, work: Callable[..., Any], *known: Any) -> Iterator[Any]:
            shards = [(*known, part + 1, parts) for part in range(parts)]
            for done, (_, result) in enumerate(_each(work, shards, slots), 1):
                yield result
                if report:
                    report(len(state.samples) * done // parts, len(state.samples), number)

        states = run_pass(1, _first_pass, shared)
        state: StudyState = next(states)
        for other in states:
            state = StudyState.merge([state, other])
        number = 1
        while started := state._native.next_round(skip_invalid):
            number += 1
            counts = list(run_pass(number, _replay, shared, ray.put(StudyState(started))))
            state = StudyState(started.after_round(counts))
    return state.report(skip_invalid=skip_invalid)


@lru_cache(maxsize=2)
def _context(stored: Any, worker: Worker) -> Context:
    """A process keeps the data of its latest searches, so that a generation only brings its candidates."""
    context = Context.__new__(Context)
    context.__setstate__(ray.get(stored) | {"device": worker})
    return context


def _part(worker: Worker, stored: list[Any], candidates: Candidates, start: int, end: int, steps: int | None) -> Any:
    """The losses of some candidates, and with `steps` their fitted texts or all the constants."""
    context = _context(stored[0], worker)
    if isinstance(candidates, Tokens):
        candidates = Tokens(
            candidates.table, candidates.tokens, candidates.offsets[start : end + 1], candidates.constants
        )
    else:
        candidates = candidates[start:end]
    if steps is None:
        return context.score(candidates), None
    losses, fitted = context.fit(candidates, steps=steps)
    return losses, fitted.constants if isinstance(fitted, Tokens) else fitted


class ClusterContext:
    """A context whose generations are shared among so many `cpus` and `gpus`. Its data is sent to each process once.

    By default it takes the cluster's GPUs, or its CPUs if it has none: beside a GPU, a core would only keep it waiting.
    """

    def __init__(self, context: Context, *, cpus: int | None = None, gpus: int | None = None) -> None:
        self.context = context
        self._slots = _slots(cpus, gpus)
        if cpus is None and "cuda" in self._slots:
            self._slots = [device for device in self._slots if device == "cuda"]
        # Inside a list, Ray leaves it to the task to fetch, which it need not do twice.
        self._stored = [ray.put(context.__getstate__() | {"device": None})]

    def _run(self, candidates: Candidates, steps: int | None) -> tuple[Losses, list[Any]]:
        parts = max(1, min(len(self._slots), len(candidates)))
        ends = [len(candidates) * part // parts for part in range(parts + 1)]
        shared = ray.put(candidates)
        ended = dict(_each(_part, [(self._stored, shared, *span, steps) for span in pairwise(ends)], self._slots))
        losses, fitted = zip(*(ended[part] for part in range(parts)), strict=True)
        faults = [(start + k, why, own) for start, it in zip(ends, losses, strict=False) for k, why, own in it._faults]
        return Losses(np.concatenate([it.values for it in losses]), faults), list(fitted)

    def score(self, candidates: Candidates) -> Losses:
        """As `Context.score`, with the same bits."""
        return self._run(candidates if isinstance(candidates, Tokens) else texts_of(candidates), None)[0]

    def fit(self, candidates: Candidates, *, steps: int = 10) -> tuple[Losses, Any]:
        """As `Context.fit`, with the same bits."""
        if not isinstance(candidates, Tokens):
            losses, texts = self._run(texts_of(candidates), steps)
            return losses, [text for part in texts for text in part]
        losses, parts = self._run(candidates, steps)
        constants = candidates.constants.copy()
        for part in parts:
            np.copyto(constants, part, where=part.view(np.int64) != candidates.constants.view(np.int64))
        return losses, Tokens(candidates.table, candidates.tokens, candidates.offsets, constants)

    def __repr__(self) -> str:
        return f"<ClusterContext on {self._slots.count('cpu')} CPUs and {self._slots.count('cuda')} GPUs>"
