#!/usr/bin/env bash
# Installs the Python package as a new user would, each time into a clean environment outside the checkout.
#
#     scripts/check-python-install.sh [path] [wheel] [git] [no-rust-src]
#
# The default is all four, and the last two take the last commit. For a quicker try, set CARGO_TARGET_DIR to a
# folder that can be thrown away, and MATURIN_PEP517_ARGS="--profile dev".
set -euo pipefail
source=$(cd "$(dirname "$0")/.." && pwd)
place=$(mktemp -d)
trap 'rm -rf "$place"' EXIT
cd "$place"
unset PYTHONPATH
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$place/target}

# A compiler whose sysroot, as build scripts ask for it, holds no source.
printf '#!/bin/sh\nif [ "$*" = --print=sysroot ]; then echo %q; else exec %q "$@"; fi\n' \
  "$place" "$(cd "$source" && rustc --print sysroot)/bin/rustc" >rustc
chmod +x rustc

cat >check.py <<'END'
import subprocess, sys
import numpy as np
import mathblocks as mb

way, examples = sys.argv[1:]
prices = np.genfromtxt(f"{examples}/prices.csv", delimiter=",", names=True)["price"]
program = mb.Program.read(f"{examples}/volatility.mb")
line = [f"{way}/bin/mathblocks", "run", f"{examples}/volatility.mb", "--input", f"price={examples}/prices.csv:price"]
digest = subprocess.run(line, capture_output=True, text=True, check=True).stdout.split()[-1]
assert program.run(price=prices).digest == digest
try:
    assert program.run(price=prices, device="cuda").digest == digest
    gpu = "the same digest"
except mb.DeviceError as error:
    gpu = str(error)
assert ("rustup component add rust-src" in gpu) == (way == "no-rust-src"), gpu
print(f"digest {digest}\n  on a GPU: {gpu}")
END

[ $# -gt 0 ] || set -- path wheel git no-rust-src
for way in "$@"; do
  start=$SECONDS
  python3 -m venv "$way"
  pip=("$way/bin/pip" --quiet --disable-pip-version-check --no-cache-dir)
  case $way in
    path) "${pip[@]}" install "$source" ;;
    wheel) "${pip[@]}" wheel --no-deps "$source" && "${pip[@]}" install mathblocks-*-abi3-*.whl ;;
    git) "${pip[@]}" install "git+file://$source" ;;
    no-rust-src) RUSTC=$place/rustc "${pip[@]}" install "git+file://$source" ;;
    *) echo "there is no way named $way" >&2 && exit 2 ;;
  esac
  printf '%s: installed in %d s, ' "$way" $((SECONDS - start))
  "$way/bin/python" check.py "$way" "$source/examples"
  "$source/scripts/run-readme-jobs.sh" "$way/bin"
done
