#!/usr/bin/env bash
# What the action's scripts share. They run in a scratch directory of their own.

export LC_ALL=C
# shellcheck disable=SC2034 # Used by the scripts that source this one.
readonly marker='<!-- agent-custody -->'

die() {
  printf 'error: %s\n' "$*" >&2
  exit 1
}

# event FILTER: prints a member of the event that started the workflow, if it has it.
event() { jq --raw-output "$1 // empty" "$GITHUB_EVENT_PATH"; }

# http FILE URL [CURL_FLAG...]: saves the answer in FILE and sets $http_status,
# to 000 if no whole answer came. Succeeds for a 2xx status.
http() {
  http_status=$(curl --disable --silent --show-error --globoff --connect-timeout 20 \
    --max-time 300 --write-out '%{http_code}' --output "$1" --url "$2" "${@:3}") || http_status=000
  [[ $http_status == 2?? ]]
}

# api TOKEN PATH [CURL_FLAG...]: calls the REST API of the workflow's repository,
# and leaves the answer in answer.json. The token stays off the command line.
api() {
  http answer.json "$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/$2" \
    --header 'Accept: application/vnd.github+json' --header @- "${@:3}" \
    <<<"Authorization: Bearer $1"
}
