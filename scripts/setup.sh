#!/usr/bin/env bash
# Makes .venv, with the locked dependencies and the project itself.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/debian.sh

python=${PYTHON:-$(command -v python3.11 || command -v python3)}
"$python" -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed")'

echo "Setting up .venv"
if [ ! -x .venv/bin/uv ]; then
    if "$python" -c 'import ensurepip' 2>/dev/null; then
        "$python" -m venv .venv
        pip=(-m pip)
    else # Debian's Python comes without pip.
        "$python" -m venv --without-pip .venv
        unpack_packages python3-pip-whl
        pip=("$(echo "$root"/usr/share/python-wheels/pip-*.whl)/pip")
    fi
    .venv/bin/python "${pip[@]}" install --quiet --disable-pip-version-check \
        --constraint requirements.lock uv
fi
.venv/bin/uv pip install --quiet --python .venv --compile-bytecode \
    --constraint requirements.lock --editable . "$@"
.venv/bin/python -m compileall -q monitor simulators # as an installed copy would be
