"""Mathematical programs that give the same bits on a CPU and on an NVIDIA GPU.

>>> import mathblocks
>>> mathblocks.evaluate("sum(x * x)", {"x": [3, 4]})
25.0
"""

import os

from . import _native, math
from ._aggregate import Aggregate, Statistics
from ._batch import BatchOutputs
from ._context import Context
from ._device_array import DeviceArray
from ._evaluate import evaluate
from ._fit import Estimate, Fitted, Parameter
from ._generation import Losses, Tokens
from ._outputs import Outputs
from ._program import Program
from ._progress import Progress
from ._report import Gate, Histogram, KeptSample, Report, Summary, Tail
from ._resident import Resident
from ._study import Study, StudyState
from ._worker import Gpu, Worker, gpus
from .errors import DeviceError, Error, FileError, FormulaError, InputError, InvalidResultError, OutOfMemoryError

__version__ = _native.VERSION

__all__ = [
    "Aggregate",
    "BatchOutputs",
    "Context",
    "DeviceArray",
    "DeviceError",
    "Error",
    "Estimate",
    "FileError",
    "Fitted",
    "FormulaError",
    "Gate",
    "Gpu",
    "Histogram",
    "InputError",
    "InvalidResultError",
    "KeptSample",
    "Losses",
    "OutOfMemoryError",
    "Outputs",
    "Parameter",
    "Program",
    "Progress",
    "Report",
    "Resident",
    "Statistics",
    "Study",
    "StudyState",
    "Summary",
    "Tail",
    "Tokens",
    "Worker",
    "evaluate",
    "gpus",
    "math",
]

# Pickles then name the package, and not the module that a class happens to live in.
for _name in __all__:
    if isinstance(globals()[_name], type):
        globals()[_name].__module__ = __name__

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_native.after_fork)
