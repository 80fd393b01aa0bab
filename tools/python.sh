#!/usr/bin/env bash
# Runs the pinned Python, which has the official MCP client, installing it if need be.
set -euo pipefail
# shellcheck source=tools/toolchain.sh
source "$(dirname "$0")/toolchain.sh"

need python
# Isolated, so that the user's own packages and variables play no part.
exec "$prefix/bin/python" -I "$@"
