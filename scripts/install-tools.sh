#!/usr/bin/env bash
# Installs into .tools/ what the checks take from conda-forge: ruff, and NVIDIA's nvml.h.
set -euo pipefail
cd "$(dirname "$0")/.."

[ ! -x .tools/bin/ruff ] || exit 0
if ! command -v micromamba >/dev/null; then
  echo "micromamba is not installed, so the checks that need conda-forge are skipped." >&2
  exit 0
fi
echo "Installing into .tools/ from conda-forge: ruff cuda-nvml-dev"
micromamba create --quiet --yes --prefix "$PWD/.tools" --override-channels --channel conda-forge ruff cuda-nvml-dev >/dev/null ||
  echo "That failed, so the checks that need conda-forge are skipped." >&2
