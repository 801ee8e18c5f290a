#!/usr/bin/env bash
# Installs what is missing of: rust-src, which `--features cuda` needs; nvcc with ptxas, to check the PTX; and a stub
# of the driver library, which the tests of users' own kernels link against. It needs no GPU.
# Prints the variables to set, so run it as: eval "$(scripts/setup-cuda-build.sh)"
set -euo pipefail

tools=${MATHBLOCKS_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/mathblocks-tools}
cd "$(dirname "$0")/.."

# install DIRECTORY [OPTION...] PACKAGE...
install() {
  local prefix=$tools/$1 manager
  shift
  manager=$(command -v micromamba || command -v mamba || command -v conda) || {
    echo "${*: -1} is missing: install the CUDA toolkit and rust-src yourself, or install micromamba and run this again" >&2
    exit 1
  }
  "$manager" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$@" >&2
}

source_link=$(rustc --print sysroot)/lib/rustlib/src
if [ ! -d "$source_link/rust/library/core" ] && ! rustup component add rust-src >&2; then
  install rust-src --no-deps "rust-src=$(rustc --version | cut -d' ' -f2)"
  ln -sfn "$tools/rust-src/lib/rustlib/src" "$source_link"
fi

if ! command -v ptxas >/dev/null || ! command -v nvcc >/dev/null; then
  [ -x "$tools/nvcc/bin/nvcc" ] || install nvcc cuda-nvcc-impl=13.0
  printf 'export PATH="$PATH":%q\n' "$tools/nvcc/bin"
fi

has_driver() { [ -e "$1/lib64/stubs/libcuda.so" ] || [ -e "$1/targets/x86_64-linux/lib/stubs/libcuda.so" ]; }
if ! has_driver "${CUDA_LIBRARY_PATH:-/usr/local/cuda}" && ! has_driver /opt/cuda; then
  if ! has_driver "$tools/driver"; then
    install driver --no-deps cuda-driver-dev=13.0 cuda-driver-dev_linux-64=13.0
    mkdir -p "$tools/driver/lib64"
    ln -sfn ../targets/x86_64-linux/lib/stubs "$tools/driver/lib64/stubs"
  fi
  printf 'export CUDA_LIBRARY_PATH=%q\n' "$tools/driver"
fi
