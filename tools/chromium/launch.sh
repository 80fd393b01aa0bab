#!/usr/bin/env bash
# Becomes bin/chromium of the installation that tools/toolchain.sh unpacks, and
# runs the browser there with the libraries and fonts that lie beside it.
set -euo pipefail
prefix=$(cd "$(dirname "$0")/.." && pwd)
libraries=$prefix/usr/lib/x86_64-linux-gnu
export LD_LIBRARY_PATH=$libraries:$libraries/pulseaudio:$prefix/lib/x86_64-linux-gnu
export FONTCONFIG_FILE=$prefix/fonts.conf
exec "$prefix/usr/lib/chromium/chromium-headless-shell" "$@"
