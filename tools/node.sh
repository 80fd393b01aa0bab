#!/usr/bin/env bash
# Runs the pinned Node.js with the packages of package-lock.json, installing
# both if need be. With `--exec`, runs a command that has them on its PATH.
set -euo pipefail
# shellcheck source=tools/toolchain.sh
source "$(dirname "$0")/toolchain.sh"
cd "$root"

need node
export PATH=$prefix/bin:$root/node_modules/.bin:$PATH
if ! cmp --silent package-lock.json node_modules/.installed; then
  say "Installing the npm packages for the examples and tests"
  npm ci --ignore-scripts --no-audit --no-fund --no-update-notifier --loglevel=error >&2
  cp package-lock.json node_modules/.installed
fi
if [[ ${1:-} == --exec ]]; then
  shift
  exec "$@"
fi
exec node "$@"
