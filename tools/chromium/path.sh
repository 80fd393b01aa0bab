#!/usr/bin/env bash
# Prints the path of the browser that the tests drive, installing it if need be.
# CUSTODY_CHROMIUM names another one, for a machine that has no apt.
set -euo pipefail
# shellcheck source=tools/toolchain.sh
source "$(dirname "$0")/../toolchain.sh"

if [[ -n ${CUSTODY_CHROMIUM:-} ]]; then
  printf '%s\n' "$CUSTODY_CHROMIUM"
else
  need chromium
  printf '%s\n' "$prefix/bin/chromium"
fi
