"""The exceptions. Each is also the built-in one that Python users would catch."""


class Error(Exception):
    """The base of all others. By itself it means a bug in MathBlocks."""

    line: int | None = None
    """The line of a formula's text where it went wrong, from 1."""
    column: int | None = None
    """The column in that line, in characters from 1."""
    suggestion: str | None = None
    """The known name that is nearest to an unknown one."""


class FormulaError(Error, ValueError):
    """A text is no well-typed program."""


class InputError(Error, ValueError):
    """Data or an argument is missing, unknown, unfit or beyond a limit."""


class DeviceError(Error, RuntimeError):
    """This build, machine or process lacks the device, or the device has failed."""


class OutOfMemoryError(Error, MemoryError):
    """The work needs more memory than the device has or the worker may use."""


class FileError(Error, OSError):
    """A file cannot be read or written."""


class InvalidResultError(Error, ValueError):
    """An output was read that the data gives no result for. `line` is where it became invalid."""

    output: str | None = None
    reason: str | None = None
    element: int | None = None
    """The first offending element of a vector, from 0."""
    cell: tuple[int | None, int | None] = (None, None)
    """The first offending row and column of a matrix, from 0."""
    sample: int | None = None
    """The index of the first invalid sample of a batch or a study."""


def _invalid_samples(output: str, count: int, first: tuple[int, str] | None, advice: str) -> InvalidResultError:
    place = f", first for sample {first[0]}: {first[1]}" if first else ""
    error = InvalidResultError(f"`{output}` is invalid for {count:,} sample(s){place}; {advice}")
    error.output = output
    if first:
        error.sample, error.reason = first
    return error
