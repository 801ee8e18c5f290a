#!/usr/bin/env bash
# Runs the conformance cases on one and two threads, each instruction set of this processor and the
# given devices, and fails unless all hold with one digest.
# usage: check-conformance.sh CONFORMANCE_DIRECTORY MATHBLOCKS [DEVICE...]
set -euo pipefail
cases=$1 mathblocks=$2
shift 2

digests=()
check() {
  local report
  echo "${MATHBLOCKS_ISA:-} $*"
  report=$(python3 "$cases/check.py" --digest "$cases"/*.jsonl "$cases"/next/{reports*,series}.jsonl -- "$mathblocks" eval "$@") || { echo "$report"; exit 1; }
  echo "$report"
  digests+=("$(grep '^digest' <<<"$report")")
}

check --threads 1
for isa in baseline avx2 avx512; do
  if MATHBLOCKS_ISA=$isa "$mathblocks" eval </dev/null; then MATHBLOCKS_ISA=$isa check --threads 2; fi
done
for device in "$@"; do check --device "$device"; done

if [ "$(printf '%s\n' "${digests[@]}" | sort -u | wc -l)" -ne 1 ]; then
  echo "the digests differ" >&2
  exit 1
fi
