#!/usr/bin/env bash
# Everything that needs a GPU. The checks can be built on one machine and run on another.
set -euo pipefail

parts=(main unit consumer example)
steps=(verify families dispatcher consumer example unit tests shapes math cases programs python
  memcheck racecheck synccheck driver)
# The sanitizers get a small dispatcher, since the operations' own kernels have the same bodies.
small_dispatcher=scalar.exponential@1,vector.add@1,vector.sum@1,vector.cumulative-sum@1,vector.sort@1
small_dispatcher+=,matrix.multiply@1,sequence.rolling-median@1,series.rolling-mean@1

usage() {
  cat >&2 <<END
usage: check-on-gpu.sh                          builds in target/gpu-check, and runs every step
       check-on-gpu.sh build FOLDER [PART...]   needs Rust with rust-src, and no GPU
       check-on-gpu.sh run FOLDER [STEP...]     needs a GPU, nvcc, compute-sanitizer, and Python with pytest and NumPy

parts: ${parts[*]}
       The last three serve only the steps of their names.
steps: ${steps[*]}
       initcheck runs only if it is named.

MATHBLOCKS_PROFILE            Cargo's profile for the main part [release]
MATHBLOCKS_CARGO_OPTIONS      more options for building that part
MATHBLOCKS_STEP_SECONDS       when a step is stopped, and fails [1200]
MATHBLOCKS_LOGS               where each step's output goes [FOLDER/logs]
MATHBLOCKS_SANITIZER_OPTIONS  more options for compute-sanitizer
END
  exit 2
}

is_among() { [[ " ${*:2} " == *" $1 "* ]]; }

# Building

cargo_with_messages() { cargo "$@" --message-format json-render-diagnostics >"$work/messages"; }

# The last file that Cargo reported and whose name matches.
built() { grep -oE "\"[^\"]*/$1\"" "$work/messages" | tail -n 1 | tr -d '"'; }

build_main() {
  # With one call, all four share one compilation of the library.
  PYO3_BUILD_EXTENSION_MODULE=1 cargo_with_messages build --profile "${MATHBLOCKS_PROFILE:-release}" --features cuda \
    -p mathblocks -p mathblocks-builder -p mathblocks-tests -p mathblocks-python \
    --bin mathblocks --bin mathblocks-builder --test suite --lib ${MATHBLOCKS_CARGO_OPTIONS:-}
  strip -o "$folder/suite" "$(built 'suite-[0-9a-f]+')"
  strip -o "$folder/mathblocks" "$(built '(debug|release)/mathblocks')"

  rm -rf "$folder/mathblocks-source"
  mkdir "$folder/mathblocks-source"
  git ls-files -z pyproject.toml README.md docs examples python/mathblocks python/tests tests/cuda/consumer.cu |
    xargs -0 cp --parents -t "$folder/mathblocks-source"
  strip -o "$folder/mathblocks-source/python/mathblocks/_native.abi3.so" "$(built 'lib_native\.so')"

  "$(built mathblocks-builder)" --out "$folder/artifact" --work "$MATHBLOCKS_PTX_DIR"
  "$(built mathblocks-builder)" --out "$folder/small-artifact" --work "$MATHBLOCKS_PTX_DIR" --only "$small_dispatcher"
}

build_unit() {
  cargo_with_messages test -p mathblocks --features cuda --lib --no-run
  strip -o "$folder/unit" "$(built 'deps/mathblocks-[0-9a-f]+')"
}

build_consumer() {
  local program
  program=$(scripts/build-consumer.sh)
  strip -o "$folder/consumer" "$program"
}

build_example() {
  cargo build --manifest-path examples/shared-kernel/Cargo.toml --target-dir target/shared-kernel
  strip -o "$folder/example" target/shared-kernel/debug/shared-kernel
}

build() (
  local part environment
  for part; do is_among "$part" "${parts[@]}" || usage; done
  cd "$(dirname "$script")/.."
  environment=$(scripts/setup-cuda-build.sh)
  eval "$environment"
  export MATHBLOCKS_PTX_DIR=${MATHBLOCKS_PTX_DIR:-$PWD/target/ptx/build}
  for part; do "build_$part"; done
  install "$script" "$folder/"
)

# The steps

# Runs tests, and fails also if the filters match none.
some_tests() {
  local output
  output=$(mktemp -p "$work")
  "$@" 2>&1 | tee "$output" && grep -q '^test result: ok\. [1-9]' "$output"
}

gpu_tests() { some_tests "$folder/suite" --ignored --nocapture "$@"; }

# link ARTIFACT SOURCE...: makes a program of each source, in the work folder.
link() {
  local source
  nvcc -arch=native -dc "$1/mathblocks.ptx" -o "$work/mathblocks.o"
  for source in "${@:2}"; do
    nvcc -arch=native -rdc=true -I "$1" "$folder/mathblocks-source/$source.cu" "$work/mathblocks.o" -o "$work/${source##*/}"
  done
}

step_verify() { "$folder/mathblocks" verify --device cuda; }
step_families() { gpu_tests kernel_families::; }
step_consumer() { "$folder/consumer" "$folder/artifact"; }
step_example() { "$folder/example"; }
step_unit() { some_tests "$folder/unit" --ignored; }
step_math() { gpu_tests math_kernels::; }
step_cases() { gpu_tests a_million_cases; }
step_programs() { gpu_tests --test-threads 1 at_scale::; }
step_driver() { gpu_tests --test-threads 1 driver::; }

step_tests() {
  gpu_tests --skip kernel_families:: --skip dispatcher:: --skip math_kernels:: --skip a_million_cases \
    --skip at_scale:: --skip driver::
}

# These compare special shapes with the simulated device, or with this variable a GPU.
step_shapes() {
  MATHBLOCKS_GPU=1 some_tests "$folder/suite" \
    algorithms:: calibration:: corrections:: in_place:: laws:: matrix:: orders:: statistics:: vector::
}

step_dispatcher() {
  link "$folder/artifact" tests/cuda/consumer examples/cuda/area
  "$work/area"
  MATHBLOCKS_CONSUMER=$work/consumer gpu_tests dispatcher::
}

# It uses whichever of PyTorch, CuPy and JAX this Python has, and reports the others as skipped.
step_python() {
  cd "$folder/mathblocks-source"
  MATHBLOCKS_GPU=1 PYTHONPATH=$PWD/python${PYTHONPATH:+:$PYTHONPATH} python3 -m pytest --quiet -p no:cacheprovider
}

# sanitized TOOL FAMILY [SHARD]: one process under a sanitizer. Its output is shown only if it fails.
sanitized() {
  local sanitizer="compute-sanitizer --tool $1 --error-exitcode 1 ${MATHBLOCKS_SANITIZER_OPTIONS:-}" result=clean
  if [ "$2" = dispatcher ]; then
    link "$folder/small-artifact" tests/cuda/consumer
    printf '#!/bin/sh\nexec %s "%s" "$@"\n' "$sanitizer" "$work/consumer" >"$work/watched"
    chmod +x "$work/watched"
    MATHBLOCKS_ONLY=$small_dispatcher MATHBLOCKS_CONSUMER=$work/watched gpu_tests dispatcher::
  else
    MATHBLOCKS_SHARD=${3:-0/1} some_tests $sanitizer "$folder/suite" --ignored --exact "$2"
  fi >"$work/output" 2>&1 || result=FAILED
  # Without its summary, the sanitizer has watched nothing.
  grep -q '^========= .*SUMMARY: 0 ' "$work/output" || result=FAILED
  [ $result = clean ] || head -n 60 "$work/output"
  echo "$result: ${2##*::}${3:+ $3}, $SECONDS s"
  [ $result = clean ]
}

# A sanitizer does most of its work on one thread, so each family gets a process, and the operations several.
sanitize() {
  {
    printf 'kernel_families::operations %s/8\n' {0..7}
    echo dispatcher
    "$folder/suite" --ignored --list kernel_families::gpu:: | grep ': test$' | sed 's/: test$//'
  } | xargs -L 1 -P $((($(nproc) + 2) / 3)) "$script" call "$folder" sanitized "$1"
}

step_memcheck() { sanitize memcheck; }
step_racecheck() { sanitize racecheck; }
step_synccheck() { sanitize synccheck; }
step_initcheck() { sanitize initcheck; }

# Running

run_step() {
  local log=$logs/$1.log start=$SECONDS status=0 result shown
  timeout --kill-after 5 "${MATHBLOCKS_STEP_SECONDS:-1200}" "$script" call "$folder" "step_$1" >"$log" 2>&1 </dev/null ||
    status=$?
  shown=$(grep -oE '(^test result|compared|^clean): .*|^[0-9]+ (passed|results|of).*' "$log" || true)
  case $status in
    0) result=ok ;;
    124 | 137) result="TIMED OUT" ;;
    *) result=FAILED ;;
  esac
  if [ $status != 0 ]; then
    shown=$(tail -n 25 "$log")
    echo "$1" >>"$work/failed"
  fi
  printf '%-11s %-9s %4d s\n%s' "$1" "$result" $((SECONDS - start)) "${shown:+$(cut -c 1-240 <<<"$shown" | sed 's/^/    /')$'\n'}"
}

run() {
  local step logs=${MATHBLOCKS_LOGS:-$folder/logs} long=(dispatcher consumer) first=(verify families)
  for step; do is_among "$step" "${steps[@]}" initcheck || usage; done
  mkdir -p "$logs"
  # The steps share thousands of kernels through the caches.
  export MATHBLOCKS_CACHE_MIB=${MATHBLOCKS_CACHE_MIB:-4000}
  export CUDA_CACHE_MAXSIZE=${CUDA_CACHE_MAXSIZE:-4000000000}
  # Linking the whole catalog keeps one core busy for minutes.
  for step in "${long[@]}"; do if is_among "$step" "$@"; then run_step "$step" & fi; done
  # These compile on all cores, and leave their kernels in the cache for the others.
  for step in "${first[@]}"; do if is_among "$step" "$@"; then run_step "$step"; fi; done
  for step; do if ! is_among "$step" "${long[@]}" "${first[@]}" driver; then run_step "$step" & fi; done
  wait
  # This one watches the free memory of the whole GPU.
  if is_among driver "$@"; then run_step driver; fi
  if [ -e "$work/failed" ]; then
    echo "failed: $(xargs <"$work/failed"); the logs are in $logs"
    exit 1
  fi
  echo "all $# steps passed in $SECONDS s"
}

script=$(realpath "$0")
[ $# != 1 ] || usage
mode=${1:-both}
folder=$(realpath -m "${2:-$(dirname "$script")/../target/gpu-check}")
chosen=("${@:3}")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

case $mode in
  both) mkdir -p "$folder"; build "${parts[@]}"; run "${steps[@]}" ;;
  build) mkdir -p "$folder"; build ${chosen[*]:-${parts[*]}} ;;
  run) run ${chosen[*]:-${steps[*]}} ;;
  # `timeout` and `xargs` start programs, so they reach a function of this file through this mode.
  call) "${chosen[@]}" ;;
  *) usage ;;
esac
