#!/bin/sh
# Prints the path of a current Node from conda-forge, which it installs into .cache/ the first time. Needs micromamba.
set -eu
prefix="$(cd "$(dirname "$0")/.." && pwd)/.cache/node"
[ -x "$prefix/bin/node" ] || micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge 'nodejs>=24' >&2
echo "$prefix/bin/node"
