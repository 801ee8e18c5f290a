"""The exchange itself, on the simulated device with NumPy as the other library, and on a GPU with its libraries."""

import gc
import pickle
import weakref

import numpy as np
import pytest

import mathblocks as mb


class Lent:
    """An array of some library that has only DLPack."""

    def __init__(self, array):
        self.array, self.shape, self.dtype = array, array.shape, array.dtype

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)


class Unversioned(Lent):
    def __dlpack__(self, stream=None):
        return self.array.__dlpack__(stream=stream)


class Library:
    """How to make a library's arrays on its device, read them, and find their memory."""

    def __init__(self, device, array, imported, host, address):
        self.device, self.array, self.imported, self.host, self.address = device, array, imported, host, address


@pytest.fixture(params=["numpy", "unversioned", "torch", "cupy", "jax"])
def library(request):
    if request.param in ("numpy", "unversioned"):
        kind = Lent if request.param == "numpy" else Unversioned
        return Library(
            "simulated",
            lambda data: kind(np.array(data)),
            lambda array: kind(np.from_dlpack(kind(array))),
            lambda lent: lent.array,
            lambda lent: lent.array.ctypes.data,
        )
    gpu = request.getfixturevalue("gpu")
    it = pytest.importorskip(request.param)
    if request.param == "torch":
        return Library(
            gpu,
            lambda x: it.tensor(np.array(x), device=gpu),
            it.from_dlpack,
            lambda x: x.cpu().numpy(),
            lambda x: x.data_ptr(),
        )
    if request.param == "cupy":
        return Library(gpu, lambda x: it.asarray(np.array(x)), it.from_dlpack, it.asnumpy, lambda x: x.data.ptr)
    it.config.update("jax_enable_x64", True)
    return Library(
        gpu,
        lambda x: it.numpy.asarray(np.array(x)),
        it.numpy.from_dlpack,
        np.asarray,
        lambda x: x.unsafe_buffer_pointer(),
    )


def test_arrays_go_in_and_out_with_the_bits_of_the_cpu(library):
    program = mb.Program.from_text(
        "input x: vector; input m: frame; input z: complex-vector; input k: scalar\n"
        "output y = exp(k * x); output total = sum(x)\n"
        "output ranks = cs_rank(ts_mean(m, 3, 2)); output w = inverse-discrete-fourier(z)"
    )
    random = np.random.default_rng(5)
    data = {"x": random.normal(size=1001), "m": random.normal(size=(12, 5)), "z": [1j, 2 - 1j], "k": 0.5}
    data["m"][[2, 7], [1, 3]] = -np.nan, np.inf
    expected = program.run(data)
    outputs = program.run({name: library.array(item) for name, item in data.items()}, device=library.device)
    assert outputs.digest == expected.digest and outputs["total"] == expected["total"]
    for name in ("y", "ranks", "w"):
        assert isinstance(outputs[name], mb.DeviceArray) and outputs[name].device == library.device
        back = library.host(library.imported(outputs[name]))
        assert back.shape == expected[name].shape and back.tobytes() == expected[name].tobytes()


def test_nothing_is_copied(library):
    x = library.array(np.arange(4096.0))
    assert library.address(library.imported(mb.evaluate("x", x=x, device=library.device))) == library.address(x)
    y = mb.evaluate("2 * x", x=x, device=library.device)
    first, second = library.imported(y), library.imported(y)
    assert library.address(first) == library.address(second) != library.address(x)
    resident = mb.Program.from_text("input x: vector; output y = 2 * x").compile(x=x, device=library.device)
    resident.run()
    assert resident.counters["arena_bytes"] < 4096 and resident.counters["downloaded_bytes"] < 256


def test_an_exported_array_outlives_its_run(library):
    x = library.array(np.ones(3000))
    kept = [library.imported(mb.evaluate("k * x", x=x, k=k, device=library.device)) for k in range(12)]
    gc.collect()
    assert [set(library.host(array)) for array in kept] == [{k} for k in range(12)]


def test_an_empty_array_goes_both_ways(library):
    y = mb.evaluate("2 * x", x=library.array(np.zeros(0)), device=library.device)
    assert library.host(library.imported(y)).shape == (0,)


def test_unfit_arrays_are_refused_with_the_cure(library):
    program = mb.Program.from_text("input x: vector; output y = log(x)")
    with pytest.raises(mb.InputError, match="input `x`: .* float64"):
        program.run(x=library.array(np.ones(3, np.float32)), device=library.device)
    with pytest.raises(mb.InputError, match="input `x`: element 2 of the vector is not finite"):
        program.run(x=library.array([1, 2, np.nan]), device=library.device)
    with pytest.raises(mb.InvalidResultError, match="element 1 with x = -2"):
        program.run(x=library.array([1.0, -2.0]), device=library.device)["y"]


def test_a_batch_reads_columns_in_place(library):
    program = mb.Program.from_text("input x: scalar; input v: vector; output y = sqrt(x) + sum(v)")
    inputs = {"x": library.array([4.0, 9.0, -1.0, np.inf, 0.0]), "v": library.array([1.0, 2.0])}
    outputs = program.run_batch(inputs, device=library.device)
    np.testing.assert_array_equal(library.host(library.imported(outputs.filled("y"))), [5, 6, np.nan, np.nan, 3])
    with pytest.raises(mb.InvalidResultError, match="2 sample.*sample 2: .* x = -1"):
        outputs["y"]
    assert list(program.run_batch(inputs, device=library.device, largest=("y", 2)).indices) == [1, 0]


def test_runs_chain_on_the_device_and_the_cpu_takes_over(accelerator):
    x = mb.Worker(accelerator).asarray([2, 3])
    for _ in range(2):
        x = mb.evaluate("x * x", x=x)
    assert (x.device, x.shape, repr(x)) == (accelerator, (2,), f"<DeviceArray float64[2] on {accelerator}>")
    assert mb.evaluate("sum(x)", x=x, device="cpu") == mb.evaluate("sum(x)", x=x, device=accelerator) == 97
    assert np.asarray(pickle.loads(pickle.dumps(x))).tolist() == [16, 81]
    assert mb.evaluate("x + 1", x=[1], device=accelerator, on_device=True).numpy().tolist() == [2]


def test_strides_are_refused_and_odd_addresses_are_copied():
    grid = np.arange(12.0).reshape(3, 4)
    for view in (grid.T, grid[:, 1], grid[::-1]):
        with pytest.raises(mb.InputError, match="contiguous"):
            mb.evaluate("2 * x", x=Lent(view), device="simulated")
    for view in (grid.ravel()[1:], grid[1:2, 1:], grid[:1].T):
        np.testing.assert_array_equal(mb.evaluate("2 * x", x=Lent(view), device="simulated"), 2 * view)


def test_borrowed_memory_is_held_as_long_as_it_is_used_and_no_longer():
    x = np.ones(64)
    alive = weakref.ref(x)
    same, double = (mb.evaluate(text, x=Lent(x), device="simulated") for text in ("x", "2 * x"))
    never_taken = same.__dlpack__(max_version=(1, 0))
    del x, same
    assert alive() is not None
    del never_taken
    assert alive() is None and double.numpy().sum() == 128


def test_what_another_library_has_written_is_checked_again():
    y = mb.evaluate("2 * x", x=[1, 2], device="simulated", on_device=True)
    copy = np.from_dlpack(y, copy=True)
    np.from_dlpack(y)[1] = np.nan
    assert copy.tolist() == [2, 4]
    with pytest.raises(mb.InputError, match="element 1"):
        mb.Program.from_text("input x: vector; output y = sum(x)").run(x=y)


def test_a_resident_program_reads_an_array_as_it_is_now():
    x = np.ones(10)
    resident = mb.Program.from_text("input x: vector; output y = sum(x)").compile(x=Lent(x), device="simulated")
    x *= 3
    assert resident.run()["y"] == 30


def test_without_a_device_a_run_goes_where_its_arrays_are(gpu):
    torch = pytest.importorskip("torch")
    x = torch.arange(1001, dtype=torch.float64, device=gpu)
    assert torch.equal(torch.from_dlpack(mb.evaluate("2 * x", x=x[1:])), 2 * x[1:])
    assert isinstance(mb.evaluate("2 * x", x=x, device="cpu"), np.ndarray)
    assert isinstance(mb.evaluate("2 * x", x=x.cpu()), np.ndarray)
    with pytest.raises(mb.InputError, match="contiguous"):
        mb.evaluate("2 * x", x=x[::2])


# So many cycles keep a stream busy for a tenth of a second or so.
DELAY = 200_000_000


@pytest.mark.parametrize("is_default", [True, False])
def test_a_run_waits_for_the_pytorch_stream_that_writes_its_input(gpu, is_default):
    torch = pytest.importorskip("torch")
    x = torch.zeros(1 << 20, dtype=torch.float64, device=gpu)
    resident = mb.Program.from_text("input x: vector; output y = sum(x)").compile(x=x)
    with torch.cuda.stream(torch.cuda.default_stream() if is_default else torch.cuda.Stream()):
        for k, run in enumerate([lambda: mb.evaluate("sum(x)", x=x), lambda: resident.run()["y"]] * 2, 1):
            torch.cuda._sleep(DELAY)
            x.fill_(k)
            assert run() == k * len(x)


def test_a_run_waits_for_the_cupy_stream_that_writes_its_input(gpu):
    cupy = pytest.importorskip("cupy")
    x, square = cupy.zeros(1 << 20), cupy.ones((8192, 8192))
    cupy.cuda.runtime.deviceSynchronize()
    with cupy.cuda.Stream(non_blocking=True):
        for k in (1, 2, 3):
            square @ square
            x.fill(k)
            assert mb.evaluate("sum(x)", x=x) == k * len(x)


def test_a_run_waits_for_the_jax_computation_that_makes_its_input(gpu):
    jax = pytest.importorskip("jax")
    jax.config.update("jax_enable_x64", True)
    square = jax.numpy.ones((8192, 8192))
    for k in (1, 2, 3):
        assert mb.evaluate("sum(x)", x=k * (square @ square)[0]) == k * 8192**2


def test_memory_is_not_used_again_while_another_stream_has_yet_to_read_it(gpu):
    torch = pytest.importorskip("torch")
    x = mb.Worker(gpu).asarray(np.ones(1 << 20))
    resident = mb.Program.from_text("input x: vector; input k: scalar; output y = k * x").compile(x=x, k=0)
    with torch.cuda.stream(torch.cuda.Stream()):
        totals = []
        for k in range(1, 6):
            y = torch.from_dlpack(resident.run(k=k)["y"])
            torch.cuda._sleep(DELAY)
            totals.append(y.sum())
            del y
        assert [total.item() for total in totals] == [k << 20 for k in range(1, 6)]


def test_large_arrays_have_the_bits_of_the_cpu(gpu):
    cupy = pytest.importorskip("cupy")
    close = np.exp(np.random.default_rng(2).normal(size=(2501, 2001)))
    close[::7, ::5] = np.nan
    program = mb.Program.from_text("input c: frame; output y = cs_rank(ts_mean(log(c), 5, 3)); output z = c * c")
    assert program.run(c=cupy.asarray(close)).digest == program.run(c=close).digest
