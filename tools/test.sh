#!/usr/bin/env bash
# Runs the C++ tests, then those that drive the programs in out/bin.
set -euo pipefail
# shellcheck source=tools/toolchain.sh
source "$(dirname "$0")/toolchain.sh"
cd "$root"

# shellcheck source=tools/test_steps.sh
source tools/test_steps.sh
run_unit_tests "$@"

build_interop

say "Building the library that injects faults"
tools/faults.sh

say "Building the example clients"
tools/clients.sh build
tools/bazel.sh build --show_result=0 //examples/cpp:verify_receipt
install "$(tools/bazel.sh info bazel-bin 2>/dev/null)/examples/cpp/verify_receipt" out/examples/

tools/chromium/path.sh >/dev/null
tools/postgres.sh run postgres --version
tools/prometheus.sh promtool --version >/dev/null
need kube
say "Running the tests across processes"
tools/node.sh --test --test-concurrency=2 --test-reporter=spec \
  'tests/e2e/*.test.ts'
