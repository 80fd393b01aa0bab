#!/usr/bin/env bash
# sanitize.sh asan|tsan [TEST]...: the C++ tests, and then tests/e2e/TEST.test.ts,
# on a sanitized build. It fails if any process reports anything.
set -euo pipefail
# shellcheck source=tools/toolchain.sh
source "$(dirname "$0")/toolchain.sh"
cd "$root"
# shellcheck source=tools/test_steps.sh
source tools/test_steps.sh

sanitizer=$1
shift
# Those that make processes overlap, fail or meet bad input, and that set no cap
# on memory or time and preload no library.
(($# > 0)) || set -- approvals callers capture continuations exactness forgeries fsck \
  http-log inbox log-fronts mcp-http outages payments postgres-stores race recovery \
  requests rest roles services single-use webhook

reports=$root/out/$sanitizer/reports
rm -rf "$reports"
mkdir -p "$reports"
# Abseil's headers poison memory that its packaged library would not unpoison.
export ASAN_OPTIONS="log_path=$reports/asan detect_stack_use_after_return=1 allow_user_poisoning=0"
export UBSAN_OPTIONS="log_path=$reports/ubsan print_stacktrace=1"
export TSAN_OPTIONS="log_path=$reports/tsan suppressions=$root/tools/tsan.supp ignore_noninstrumented_modules=1"
export CUSTODY_BIN=$root/out/$sanitizer/bin

build_interop
status=0
tools/build.sh "--config=$sanitizer"
run_unit_tests "--config=$sanitizer" --nocache_test_results || status=1
files=("${@/#/tests/e2e/}")
tools/node.sh --test --test-concurrency=2 --test-reporter=spec "${files[@]/%/.test.ts}" || status=1
[[ -z $(ls "$reports") ]] || die "see the reports in $reports"
exit "$status"
