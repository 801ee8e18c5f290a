#!/usr/bin/env bash
# Runs `mathblocks verify` for aarch64 under emulation. On Debian it needs the packages qemu-user,
# gcc-aarch64-linux-gnu and libc6-dev-arm64-cross. The standard library is built from rust-src.
set -euo pipefail
cd "$(dirname "$0")/.."

export RUSTC_BOOTSTRAP=1 CARGO_INCREMENTAL=0
export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc
export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER="qemu-aarch64 -L /usr/aarch64-linux-gnu"
cargo run --release -Zbuild-std --target aarch64-unknown-linux-gnu --target-dir target/aarch64 -p mathblocks -- verify "$@"
