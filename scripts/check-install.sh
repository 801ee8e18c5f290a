#!/usr/bin/env bash
# Tries the last commit as a new user would, outside the checkout: installs the command from a git
# URL and, with CUDA, from the packaged crates. It runs the README's jobs with each, and builds a crate
# with the README's example.
set -euo pipefail
source=$(cd "$(dirname "$0")/.." && pwd)
place=$(mktemp -d)
trap 'rm -rf "$place"' EXIT
cd "$place"
unset MATHBLOCKS_PTX_DIR
export CARGO_TARGET_DIR=$place/target

# try NAME CARGO-INSTALL-ARGUMENT...
try() {
  local name=$1 start=$SECONDS
  shift
  cargo install --quiet --root "$name" "$@"
  printf '%s: installed in %d s, ' "$name" $((SECONDS - start))
  "$source/scripts/run-readme-jobs.sh" "$name/bin"
}

try git --locked --git "file://$source" mathblocks

cargo package --quiet --no-verify --manifest-path "$source/Cargo.toml" -p mathblocks-ops -p mathblocks-builder -p mathblocks
patches=()
for package in target/package/*.crate; do
  tar -xzmf "$package"
  directory=$(basename "$package" .crate)
  patches+=(--config "patch.crates-io.${directory%-*}.path='$place/$directory'")
done
try packaged --path mathblocks-[0-9]* "${patches[@]}" --features cuda

cargo new --quiet --vcs none user
cargo add --quiet --manifest-path user/Cargo.toml --git "file://$source" mathblocks --no-default-features
sed -n '/^```rust/,/^```$/p' "$source/README.md" | grep -v '^```' >user/src/main.rs
cargo run --quiet --manifest-path user/Cargo.toml
echo "the README's example runs"
