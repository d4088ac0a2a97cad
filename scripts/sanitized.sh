#!/usr/bin/env bash
# Runs the tests of `make test` on a build with sanitizers, and fails if any process has made a report.
# usage: sanitized.sh sanitize|threads [PYTEST-OPTION]...
set -euo pipefail
cd "$(dirname "$0")/.."
preset=$1
shift

# Reports go to files, since nobody reads the output of a supervisor or of a server that a test kills.
reports=$(mktemp -d)
trap 'rm -rf "$reports"' EXIT
chmod 1777 "$reports"
export {A,UB,T}SAN_OPTIONS="log_path=$reports/report"
ASAN_OPTIONS+=:verify_asan_link_order=0 # A test preloads libfaketime.

cmake --preset "$preset" -DBERTH_TESTS=ON --log-level=WARNING >/dev/null
cmake --build "build/$preset"
# Instrumented, berth can take minutes over a file of 60 MiB.
status=0
BERTH_BUILD=$PWD/build/$preset BERTH_SEEDS=10 BERTH_PATIENCE=600 /usr/bin/python3 -m pytest -m 'not full' "$@" || status=1
find "$reports" -type f -exec cat {} + | { ! grep ''; } || status=1
exit $status
