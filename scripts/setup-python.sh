#!/usr/bin/env bash
# Makes a Python environment with the tools and the libraries that the tests need, and prints its folder.
set -euo pipefail
place=${MATHBLOCKS_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/mathblocks-tools}/python
[ -x "$place/bin/pip" ] || python3 -m venv "$place"
"$place/bin/pip" install --quiet deap gplearn mpmath mypy numpy pandas polars pyarrow pytest ray ruff scipy >&2
echo "$place"
