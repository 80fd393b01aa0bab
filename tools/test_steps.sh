#!/usr/bin/env bash
# What test.sh and sanitize.sh share. Source it after toolchain.sh. It sets
# CUSTODY_VECTORS if there are any.

test_flags=()
vectors=${CUSTODY_VECTORS:-../shared/vectors}
if [[ -d $vectors ]]; then
  CUSTODY_VECTORS=$(realpath "$vectors")
  export CUSTODY_VECTORS
  test_flags+=(--test_env=CUSTODY_VECTORS)
else
  unset CUSTODY_VECTORS
  say "SKIPPING the tests of public vectors: set CUSTODY_VECTORS to their directory"
fi

build_interop() {
  say "Building the Go programs that read and witness the log"
  tools/go.sh build -o "$PWD/out/interop/" ./... tool
}

# run_unit_tests [BAZEL_FLAG]...: the C++ tests, beside a PostgreSQL server.
run_unit_tests() (
  say "Running the unit and contract tests"
  database=$(mktemp --directory)
  trap 'tools/postgres.sh stop "$database" immediate && rm -rf "$database"' EXIT
  url=$(tools/postgres.sh start "$database")
  tools/bazel.sh test "${test_flags[@]}" "--test_env=CUSTODY_TEST_DB=$url" "$@" //...
)
