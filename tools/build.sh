#!/usr/bin/env bash
# Builds the programs and copies them into out/bin.
set -euo pipefail
# shellcheck source=tools/toolchain.sh
source "$(dirname "$0")/toolchain.sh"
cd "$root"

say "Building the programs"
tools/bazel.sh build --show_result=0 //:programs
built=$(tools/bazel.sh info bazel-bin 2>/dev/null)
mkdir -p out/bin
install --compare "$built/cli/agent-custody" out/bin/
for service in gateway approvals translog; do
  install --compare "$built/services/$service/commands/custody-$service" out/bin/
done
install --compare "$built/services/verifier/custody-verifier" out/bin/
say "The programs are in out/bin"
