#!/usr/bin/env python3
"""The area of a rectangle and its logarithm, from CuPy. usage: area.py ARTIFACT_DIRECTORY"""

import sys
from pathlib import Path

import cupy
import numpy as np

KERNEL = """
extern "C" __global__ void area(MathBlockSlot* slots, double* logarithm) {
    const MathBlockSlot* sides[] = {&slots[0], &slots[1]};
    mathblocks_operation_dispatch(MATHBLOCKS_OPERATION(SCALAR_MULTIPLY_V1), sides, 2, &slots[2]);
    if (threadIdx.x == 0) *logarithm = mathblocks_log(slots[2].scalar_value);
}
"""
INTEGERS = ["boolean_value", "valid", "rows", "columns", "count", "capacity"]
SLOT = np.dtype(
    [("scalar_value", "<f8"), ("data_pointer", "<u8"), ("scratch_pointer", "<u8")] + [(n, "<i4") for n in INTEGERS]
)


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    artifact = Path(sys.argv[1])
    source = (artifact / "mathblocks.h").read_text() + KERNEL
    compiled, _ = cupy.cuda.compiler.compile_using_nvrtc(source, options=("-rdc=true",))
    is_cubin = compiled.startswith(b"\x7fELF")
    driver, module = cupy.cuda.driver, cupy.cuda.function.Module()
    linker = driver.linkCreate()
    driver.linkAddData(linker, driver.CU_JIT_INPUT_CUBIN if is_cubin else driver.CU_JIT_INPUT_PTX, compiled, "area")
    driver.linkAddFile(linker, driver.CU_JIT_INPUT_PTX, str(artifact / "mathblocks.ptx"))
    module.load(driver.linkComplete(linker))
    driver.linkDestroy(linker)

    slots = np.zeros(3, SLOT)
    slots["scalar_value"][:2], slots["valid"][:2] = [6.0, 4.0], 1
    on_device, logarithm = cupy.asarray(slots.view(np.uint8)), cupy.zeros(1)
    module.get_function("area")((1,), (128,), (on_device, logarithm))
    print(f"area = {on_device.get().view(SLOT)['scalar_value'][2]}, ln = {logarithm.item()!r}")


if __name__ == "__main__":
    main()
