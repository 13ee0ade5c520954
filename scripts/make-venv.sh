#!/bin/sh
# Makes .venv with pip in it, without root. Usage: make-venv.sh PYTHON
set -eu
python=$1
"$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' || {
    echo "dexgen needs Python 3.11 or later: name one with make PYTHON=..." >&2
    exit 3
}
if "$python" -c 'import ensurepip' 2>/dev/null; then
    exec "$python" -m venv .venv
fi

# Debian and Ubuntu package pip apart from Python, so unpack their wheel of it.
"$python" -m venv --without-pip .venv
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
mkdir -p "$scratch/lists/partial"
(
    cd "$scratch"
    apt-get -qq -oDir::State::Lists="$scratch/lists" -oDir::Cache="$scratch" update
    apt-get -qq -oDir::State::Lists="$scratch/lists" -oDir::Cache="$scratch" download python3-pip-whl
    dpkg -x ./python3-pip-whl*.deb .
)
wheel=$(echo "$scratch"/usr/share/python-wheels/pip-*.whl)
.venv/bin/python "$wheel/pip" install --quiet --no-index "$wheel"
