import os
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import mathblocks as mb

WAVE = mb.Program.from_text("input i: scalar; output y = sin(i)")
needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")

# Each of these would run for hours.
ENDLESS = {
    "batch": "wave.run_batch(i=range(2**50), keep_rows=False, aggregate='y', device=device)",
    "study": "mb.Study(wave, i=range(2**50)).run(device=device)",
    "loop": "steps.run(x=np.ones(100_000), device=device)",
}
PRELUDE = """
import os, signal, threading, time
import numpy as np
import mathblocks as mb
wave = mb.Program.from_text("input i: scalar; output y = sin(i)")
steps = mb.Program.from_text("input x: vector; loop t in 0..1e7 with y = x { next y = sin(y) }; output y")
"""


@pytest.mark.parametrize("call", ENDLESS)
@pytest.mark.parametrize("device", ["cpu", "cuda"], indirect=True)
def test_ctrl_c_ends_a_call_and_the_worker_goes_on(script, device, call):
    # The timer is a Python thread, so it only runs if the call has released the GIL.
    text = f"""
device = {device!r}
signal.signal(signal.SIGINT, signal.default_int_handler)
wave.run(i=1, device=device)
threading.Timer(0.5, signal.raise_signal, [signal.SIGINT]).start()
try:
    {ENDLESS[call]}
except KeyboardInterrupt:
    print(wave.run(i=0, device=device)["y"])
"""
    assert script(PRELUDE + text) == "0.0"


def test_threads_share_a_worker_and_a_resident_program(device):
    program = mb.Program.from_text("input x: vector; input k: scalar; output y = sum(k * x)")
    x = np.ones(300 if device == "simulated" else 100_000)
    resident = program.compile(x=x, k=0, device=device)
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda k: (program.run(x=x, k=k, device=device)["y"], resident.run(k=k)["y"]), range(24))
    assert list(results) == [(k * len(x),) * 2 for k in range(24)]


def test_progress_is_reported_on_the_callers_thread():
    seen = []
    WAVE.run_batch(
        i=range(1 << 20), device=mb.Worker(threads=2), progress=lambda now: seen.append((now, threading.get_ident()))
    )
    assert len(seen) > 1 and seen[-1] == (mb.Progress(1 << 20, 1 << 20), threading.get_ident())
    assert [now.done for now, _ in seen] == sorted({now.done for now, _ in seen})


def test_progress_is_a_line_that_is_erased(capsys):
    WAVE.run_batch(i=range(10), progress=True)
    assert capsys.readouterr().err == f"\r10 samples, 100%\r{'':16}\r"


def test_a_callback_that_raises_stops_the_call_and_the_checkpoint_is_saved(tmp_path):
    def stop(progress):
        if progress.done:
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        WAVE.run_batch(i=range(2**50), keep_rows=False, aggregate="y", progress=stop)
    with pytest.raises(ZeroDivisionError):
        mb.Study(WAVE, i=range(2**50)).run(checkpoint=tmp_path / "state.json", progress=stop)
    assert mb.StudyState.read(tmp_path / "state.json").report().samples > 0


FORK = """
def in_child(work):
    if (child := os.fork()) == 0:
        signal.alarm(60)
        try:
            print(work(), flush=True)
        except mb.DeviceError as error:
            print(error, flush=True)
        os._exit(0)
    os.waitpid(child, 0)
"""


@needs_fork
def test_a_forked_child_gets_threads_of_its_own(script):
    text = """
x, own = np.ones(1 << 20), mb.Worker(threads=3)
resident = mb.Program.from_text("input x: vector; output y = sum(x)").compile(x=x, device=own)
context = mb.Context("sum(candidate)", x=x, device=own)
def work():
    assert context.score(mb.Tokens(["x"], [0] * 9, range(10)))[8] == len(x)
    copied = mb.Worker("simulated").asarray(x).numpy().sum()
    study = mb.Study(wave, i=range(100_000)).run(device=own)
    return mb.evaluate("sum(x)", x=x), resident.run()["y"], copied, study.digest
print(work(), flush=True)
in_child(work)
"""
    parent, child = script(PRELUDE + FORK + text).splitlines()
    assert parent == child and parent.startswith("(1048576.0, 1048576.0")


@needs_fork
def test_a_child_that_was_forked_during_a_call_gets_an_error(script):
    text = """
inside = threading.Event()
call = lambda: mb.Study(wave, i=range(2**50)).run(progress=lambda _: inside.set())
threading.Thread(target=call, daemon=True).start()
inside.wait()
in_child(lambda: wave.run(i=1))
"""
    assert "forked while a thread was inside MathBlocks" in script(PRELUDE + FORK + text)


@needs_fork
def test_a_forked_child_is_told_that_it_has_lost_the_gpu(script, gpu):
    text = """
x = mb.Worker("cuda").asarray([1, 2])
for work in (lambda: wave.run(i=0, device="cuda"), x.numpy, lambda: wave.run(i=0)["y"]):
    in_child(work)
"""
    *errors, on_cpu = script(PRELUDE + FORK + text).splitlines()
    assert on_cpu == "0.0" and len(errors) == 2 and all("spawn" in error for error in errors)


def test_the_package_imports_no_optional_library(script):
    text = "import sys, mathblocks; mathblocks.evaluate('x', x=[1]); print(*sys.modules)"
    assert not {"pandas", "polars", "ray", "torch"} & set(script(text).split())
