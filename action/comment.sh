#!/usr/bin/env bash
# comment.sh REPORT: keeps one comment on the pull request up to date, if the
# event has a pull request. Fails if the report could not be posted.
set -euo pipefail
# shellcheck source=action/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

readonly page_size=100 max_pages=100
# GitHub refuses more than 65,536 characters, which would leave an old verdict standing.
readonly max_bytes=65000

# Prints the id of our latest comment, if there is one and every page could be read.
# The marker alone identifies nothing, since anyone can type it.
find_comment() {
  local page id latest=
  for ((page = 1; page <= max_pages; page++)); do
    api "$INPUT_GITHUB_TOKEN" "issues/$number/comments?per_page=$page_size&page=$page" \
      --retry 2 || return 0
    id=$(jq --arg author "$INPUT_COMMENT_AUTHOR" --arg marker "$marker" '
      map(select(.user.login == $author and (.body // "" | startswith($marker))))
      | last.id | numbers' answer.json) || return 0
    latest=${id:-$latest}
    if [[ $(jq length answer.json) -lt $page_size ]]; then
      echo "$latest"
      return
    fi
  done
}

fit() {
  if (($(wc -c <"$1") <= max_bytes)); then
    cat "$1"
  else
    head -c "$max_bytes" "$1" | sed '$d'
    printf '\nThe table is too long for a comment. The job summary has the rest.\n'
  fi
}

send() {
  api "$INPUT_GITHUB_TOKEN" "$2" --request "$1" \
    --header 'Content-Type: application/json' --data-binary @comment.json
}

number=$(event '(.pull_request.number | numbers)')
[[ -n $number ]] || exit 0
fit "$1" | jq --raw-input --slurp '{body: .}' >comment.json
id=$(find_comment)
if [[ -n $id ]] && send PATCH "issues/comments/$id"; then exit 0; fi
send POST "issues/$number/comments" || die "posting the comment gave HTTP status $http_status"
