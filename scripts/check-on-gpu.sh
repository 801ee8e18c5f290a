#!/usr/bin/env bash
# The tests that need a GPU and the CUDA toolkit. With --sanitize, also compute-sanitizer on them.
set -euo pipefail
cd "$(dirname "$0")/.."

cargo run --release -p mathblocks-builder -- --out target/ptx --work target/ptx/build
nvcc -arch=native -dc target/ptx/mathblocks.ptx -o target/ptx/mathblocks.o
for source in tests/cuda/consumer examples/cuda/area; do
  nvcc -arch=native -rdc=true -I target/ptx "$source.cu" target/ptx/mathblocks.o -o "target/ptx/$(basename "$source")"
done
target/ptx/area
"$(scripts/build-consumer.sh)" target/ptx
cargo run --release --manifest-path examples/shared-kernel/Cargo.toml
export MATHBLOCKS_CONSUMER=$PWD/target/ptx/consumer

gpu_tests() { cargo test --release -p mathblocks-tests --features cuda --test suite "$@"; }
gpu_tests -- --ignored --skip driver::
# These watch the whole process, so they run alone.
gpu_tests -- --ignored --test-threads 1 driver::
# These compare special shapes with the simulated device, or with this variable a GPU.
MATHBLOCKS_GPU=1 gpu_tests -- algorithms:: calibration:: corrections:: in_place:: laws:: matrix:: statistics:: vector::

# The Python package, with whichever of PyTorch, CuPy and JAX this Python has. It needs NumPy and pytest.
site=$(mktemp -d)
trap 'rm -rf "$site"' EXIT
python3 -m pip install --quiet --no-deps --target "$site" .
MATHBLOCKS_GPU=1 PYTHONPATH=$site python3 -m pytest --quiet

if [ "${1:-}" = --sanitize ]; then
  for tool in memcheck racecheck initcheck synccheck; do
    # The skipped tests make the driver refuse a call on purpose, or are too large for these tools.
    MATHBLOCKS_ROUNDS=1 gpu_tests --config "target.'cfg(all())'.runner = 'compute-sanitizer --error-exitcode 1 --tool $tool'" \
      -- --ignored --skip refus --skip large_grids --skip million --skip thousand --skip driver:: --skip math_kernels
  done
fi
