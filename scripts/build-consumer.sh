#!/usr/bin/env bash
# Builds tests/consumer in target/consumer against the packaged crates, as someone without this
# checkout would. Prints the program's path.
set -euo pipefail
cd "$(dirname "$0")/.."
place=$PWD/target/consumer

cargo package --quiet --allow-dirty --no-verify --target-dir "$place/packages" \
  -p mathblocks-ops -p mathblocks-builder -p mathblocks >&2
rm -rf "$place/crates" "$place/source"
mkdir -p "$place/crates"
cp -R tests/consumer "$place/source"
cp Cargo.lock "$place/source/"
printf '\n[patch.crates-io]\n' >>"$place/source/Cargo.toml"
for package in "$place"/packages/package/*.crate; do
  tar -C "$place/crates" -xzmf "$package"
  directory=$(basename "$package" .crate)
  # A package inside this workspace's directory must say that it is no member.
  printf '\n[workspace]\n' >>"$place/crates/$directory/Cargo.toml"
  printf '%s = { path = "../crates/%s" }\n' "${directory%-*}" "$directory" >>"$place/source/Cargo.toml"
done
env -u MATHBLOCKS_PTX_DIR cargo build --quiet --manifest-path "$place/source/Cargo.toml" --target-dir "$place/target" >&2
echo "$place/target/debug/consumer"
