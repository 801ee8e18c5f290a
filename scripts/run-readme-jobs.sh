#!/usr/bin/env bash
# Runs the README's three jobs as they are printed, with an installed command, on a copy of the examples.
#
#     scripts/run-readme-jobs.sh FOLDER-OF-THE-COMMAND
set -euo pipefail
source=$(cd "$(dirname "$0")/.." && pwd)
PATH=$(realpath "$1"):$PATH
place=$(mktemp -d)
trap 'rm -rf "$place"' EXIT
cp -R "$source/examples" "$place/"
cd "$place"

sed -n '/^\*\*Screen a model/,/^## /p' "$source/README.md" | sed -n '/^```sh/,/^```$/p' | grep -v '^```' >jobs.sh
bash -euo pipefail jobs.sh >output 2>&1 || { cat output >&2 && exit 1; }
echo "the README's jobs run; their results have the checksum $(cat best.csv ic.csv ic.svg | cksum)"
