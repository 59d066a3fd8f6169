#!/usr/bin/env bash
# Install the peers from PyPI and conda-forge. Their requirements conflict, so each has its own environment.
# Usage: benchmarks/install_peers.sh [r adelie celer skglm glum polars-ols]
set -u

peers=${FASTREG_PEERS:-$(dirname "$0")/.peers}
# Several peers have no build for the latest Python, and adelie needs NumPy 1.
python=${PYTHON:-python3.11}

from_pypi() {
    local environment=$peers/$1
    shift
    "$python" -m venv "$environment" &&
        "$environment/bin/python" -m pip install --quiet --disable-pip-version-check --no-compile \
            scipy threadpoolctl "$@"
}

install() {
    case $1 in
        r) [ -x "$peers/r/bin/Rscript" ] || micromamba create -y -p "$peers/r" -c conda-forge r-glmnet r-fixest ;;
        adelie) from_pypi adelie adelie "numpy<2" ;;
        celer | skglm | glum) from_pypi "$1" "$1" pandas ;;
        polars-ols) from_pypi polars-ols polars-ols "polars<1.10" ;;
        *) false ;;
    esac
}

[ $# -gt 0 ] || set -- r adelie celer skglm glum polars-ols
mkdir -p "$peers"
status=0
for peer in "$@"; do
    if install "$peer"; then
        echo "Installed $peer"
    else
        echo "Could not install $peer; the benchmarks will report it as absent" >&2
        status=1
    fi
done
exit $status
