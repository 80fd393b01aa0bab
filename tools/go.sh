#!/usr/bin/env bash
# Runs the pinned Go in tests/interop, installing it if need be. With `--exec`,
# runs a command that has it and gofmt on its PATH.
set -euo pipefail
# shellcheck source=tools/toolchain.sh
source "$(dirname "$0")/toolchain.sh"
cd "$root/tests/interop"

need go
unset GOROOT
export PATH=$prefix/bin:$PATH GOCACHE=$cache/go-build GOMODCACHE=$cache/go-modules
export GOTOOLCHAIN=local GOWORK=off CGO_ENABLED=0
# Writable modules, so that `rm -r` can remove the cache.
export GOFLAGS="-modcacherw -buildvcs=false"
if [[ ${1:-} == --exec ]]; then
  shift
  exec "$@"
fi
exec go "$@"
