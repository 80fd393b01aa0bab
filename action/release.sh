#!/usr/bin/env bash
# Finds the verifier: on PATH, in the runner's tool cache, or among the releases.

has_digest() { [[ $(sha256sum <"$1") == "$2  -" ]]; }

# expected_digest ARCHIVE: sets $digest from the workflow or the action's own tree,
# never from the place that serves the archive.
expected_digest() {
  local listed name
  digest=${INPUT_SHA256,,}
  while [[ -z $digest ]] && read -r listed name; do
    [[ ${name#\*} != "$1" ]] || digest=$listed
  done <<<"$(<"$(dirname "${BASH_SOURCE[0]}")/SHA256SUMS")"
  [[ -n $digest ]] ||
    die "no digest is known for $1. Give the sha256 input, or put agent-custody on PATH"
  [[ $digest =~ ^[0-9a-f]{64}$ ]] || die "sha256 takes 64 hexadecimal digits"
}

# download ARCHIVE: leaves it in release.tar.gz, if it has $digest.
download() {
  [[ -n $ACTION_REPOSITORY ]] ||
    die "an action used by a local path has no releases. Put agent-custody on PATH"
  local url=$GITHUB_SERVER_URL/$ACTION_REPOSITORY/releases/download/v$INPUT_VERSION/$1
  echo "Downloading $url" >&2
  # shellcheck disable=SC2154 # Set by http.
  http release.tar.gz "$url" --location --retry 2 || die "cannot download $url: HTTP status $http_status"
  has_digest release.tar.gz "$digest" || die "$1 does not have the SHA-256 digest $digest"
}

# Sets $verifier to the program to run.
find_verifier() {
  if verifier=$(type -P agent-custody); then
    echo "Using $verifier, from PATH" >&2
    return
  fi
  [[ $INPUT_VERSION =~ ^[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.-]+)?$ ]] ||
    die "version takes a release's number, such as 1.2.3"
  [[ $(uname -s) == Linux ]] || die "releases are for Linux only"
  local name cached
  name=agent-custody-$INPUT_VERSION-linux-$(uname -m)
  expected_digest "$name.tar.gz"

  # Other jobs can write to the cache, so it holds the archive, which every run checks.
  cached=$RUNNER_TOOL_CACHE/agent-custody/$INPUT_VERSION/$name.tar.gz
  if [[ -f $cached ]] && cp "$cached" release.tar.gz && has_digest release.tar.gz "$digest"; then
    echo "Using $name, from the tool cache" >&2
  else
    download "$name.tar.gz"
    local partial=$cached.${PWD##*.}
    { mkdir -p "${cached%/*}" && cp release.tar.gz "$partial" && mv "$partial" "$cached"; } ||
      echo "The tool cache cannot be written, so the next run downloads again" >&2
  fi
  mkdir release
  tar --extract --gzip --no-same-owner --file release.tar.gz --directory release
  verifier=$PWD/release/$name/bin/agent-custody
  [[ -x $verifier ]] || die "$name.tar.gz does not hold $name/bin/agent-custody"
}
