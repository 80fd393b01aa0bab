#!/usr/bin/env bash
# Runs `agent-custody verify --markdown` on the inputs. Only its report goes to stdout.
set -euo pipefail
here=$(dirname "${BASH_SOURCE[0]}")
# shellcheck source=action/common.sh
source "$here/common.sh"
# shellcheck source=action/paths.sh
source "$here/paths.sh"
# shellcheck source=action/release.sh
source "$here/release.sh"

# Every value is joined to its flag by `=`, and the receipts' path is absolute,
# so none can be taken for a flag.
flags=()

# each_line TEXT COMMAND...: runs the command on each line that is not blank, trimmed.
each_line() {
  local line
  while IFS=$' \t\r' read -r -u 3 line; do
    [[ -z $line ]] || "${@:2}" "$line"
  done 3<<<"$1"
}

add_value() { [[ -z $2 ]] || flags+=("$1=$2"); }

add_key() {
  locate_trusted "$2" "$checkout"
  flags+=("$1=$located")
}

for tool in curl jq; do
  type -P "$tool" >/dev/null || die "the action needs $tool on PATH"
done
[[ -n $INPUT_PATH ]] || die "path is empty"
[[ $INPUT_ISSUER_KEY$INPUT_TRUST == *[![:space:]]* ]] || die "give issuer-key or trust"

case $INPUT_REQUIRE_STRICT in
true) flags+=(--require-strict) ;;
false) ;;
*) die "require-strict takes true or false" ;;
esac

case $INPUT_KEYS_FROM in
base)
  base=$(event '(.pull_request.base.sha // .merge_group.base_sha)')
  if [[ -n $(event '(.pull_request // .merge_group)') ]]; then
    [[ $base =~ ^[0-9a-f]{40,64}$ ]] || die "the event names no base commit"
    echo "Keys in the repository come from the base commit $base" >&2
  fi
  ;;
checkout) ;;
*) die "keys-from takes base or checkout" ;;
esac

locate "$INPUT_PATH" "$checkout"
receipts=$located
refuse_links "$receipts"

each_line "$INPUT_ISSUER_KEY" add_key --issuer-key
each_line "$INPUT_PRINCIPAL_KEY" add_key --principal-key
each_line "$INPUT_APPROVAL_KEY" add_key --approval-key
each_line "$INPUT_LOG_KEY" add_key --log-key
each_line "$INPUT_LOG_KEYID" add_value --log-keyid
add_value --log-url "$INPUT_LOG_URL"
add_value --log-id "$INPUT_LOG_ID"
if [[ -n $INPUT_TRUST ]]; then
  locate_trust_file "$INPUT_TRUST"
  flags+=("--trust=$located")
fi

find_verifier
unset JOB_TOKEN
exec "$verifier" verify "$receipts" --markdown "${flags[@]}"
