#!/usr/bin/env bash
# Runs every linter. With --fix, it formats the code and does nothing else.
set -euo pipefail
cd "$(dirname "$0")/.."
export PATH=$PWD/.tools/bin:$PATH

files() { git ls-files --cached --others --exclude-standard -z -- "$@"; }
web() { (cd web && "node_modules/.bin/$1" "${@:2}"); }

if [ "${1:-}" = --fix ]; then
  files '*.h' '*.cc' | xargs -0 clang-format-19 -i
  ruff check --quiet --fix-only
  ruff format --quiet
  web biome check --write
  exit
fi

files '*.h' '*.cc' | xargs -0 clang-format-19 --dry-run --Werror
files '*.sh' .ci/run tests/cluster/cluster 'deploy/package/p*' | xargs -0 shellcheck
ruff check --quiet --no-cache  # Its cache does not notice a new folder, which can change the order of imports.
ruff format --quiet --check
/usr/bin/python3 -m mypy --strict --no-error-summary scripts bench examples/training
web biome check --error-on-warnings
(cd web && npm run --silent types >/dev/null)
web tsc
helm lint --quiet --strict --kube-version 1.34.0 --set agent.enabled=true deploy/helm/berth
/usr/bin/python3 scripts/check_layers.py src
/usr/bin/python3 scripts/tidy.py
echo "The linters found nothing."
