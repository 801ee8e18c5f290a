#!/usr/bin/env bash
# The tests of the library, the command and the Python package. Those that need a GPU are reported as ignored or skipped.
set -euo pipefail
cd "$(dirname "$0")/.."
python=$(scripts/setup-python.sh)/bin/python
export PYO3_PYTHON=$python PYO3_BUILD_EXTENSION_MODULE=1 PYTHONPATH=$PWD/python

packages=(--workspace --exclude mathblocks-benches)
cargo test "${packages[@]}"
# With the same packages and `--tests`, Cargo chooses the same features, and so compiles only the module itself.
cargo build "${packages[@]}" --lib --tests
install "${CARGO_TARGET_DIR:-target}/debug/lib_native.so" python/mathblocks/_native.abi3.so

"$python" -m pytest --quiet
"$python" -m mypy.stubtest --mypy-config-file pyproject.toml mathblocks._native
