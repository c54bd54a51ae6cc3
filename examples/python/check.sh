#!/bin/bash
# Builds the extension with plain cargo, and runs test_example.py on the CPU and on the simulator.
# The module, and NumPy if Python lacks it, go to the folder `python` in the target directory.
# Arguments go to `cargo build`.
set -euo pipefail
folder=$(realpath -m "${CARGO_TARGET_DIR:-$(dirname "$0")/target}")/python
export CARGO_TARGET_DIR=${folder%/*} PYTHONPATH=$folder PYTHONDONTWRITEBYTECODE=1
cd "$(dirname "$0")"

# The variable keeps the module from linking libpython, as maturin would.
library=$(PYO3_BUILD_EXTENSION_MODULE=1 cargo build "$@" --message-format=json-render-diagnostics |
  sed -n 's/.*"\([^"]*liboffload_example\.so\)".*/\1/p')
install -D "$library" "$folder/offload_example.abi3.so"
python3 -c 'import numpy' 2>/dev/null ||
  python3 -m pip install --quiet --disable-pip-version-check --no-compile --target "$folder" numpy

OFFLOAD_TARGET=cpu python3 test_example.py
../../scripts/simulate.sh python3 test_example.py
