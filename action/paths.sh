#!/usr/bin/env bash
# Turns the paths that a workflow gives into files that the judged branch cannot
# redirect. Results are left in variables, so that `die` ends the whole script.

checkout=$(realpath -- "$GITHUB_WORKSPACE")
# The commit that trusted files in the repository come from. Empty for the checkout.
base=

in_checkout() { [[ $1/ == "$checkout"/* ]]; }

# locate PATH DIRECTORY: sets $located to the absolute form of PATH, which may be
# relative to DIRECTORY. Links are followed only while outside the checkout.
locate() {
  local rest=$1/ name links=0
  [[ $1 != *[[:cntrl:]]* ]] || die "a path holds a control character: ${1@Q}"
  located=${2%/}
  while [[ -n $rest ]]; do
    [[ $rest != /* ]] || located=
    name=${rest%%/*}
    rest=${rest#*/}
    while [[ $rest == /* ]]; do rest=${rest#/}; done
    if [[ $name == .. ]]; then
      located=${located%/*}
    elif [[ -z $name || $name == . ]]; then
      continue
    elif ! in_checkout "$located" && [[ -L $located/$name ]]; then
      ((++links <= 40)) || die "$1 has too many levels of symbolic links"
      rest=$(readlink -- "$located/$name")/$rest
    else
      located+=/$name
    fi
  done
  located=${located:-/}
}

# refuse_links PATH: ends the run if a located path passes through a link in the checkout.
refuse_links() {
  local path=$1
  while in_checkout "$path"; do
    [[ ! -L $path ]] || die "${path#"$checkout"/} is a symbolic link, which the action does not follow"
    path=${path%/*}
  done
}

# read_from_base NAME: sets $located to a copy of that file of the base commit.
# A shallow clone lacks that commit, and may hold no credentials, so this asks the API.
read_from_base() {
  local name=$1 encoded
  encoded=$(jq --null-input --raw-output --arg name "/$name" '$name | split("/") | map(@uri) | join("/")')
  if ! api "$JOB_TOKEN" "contents$encoded?ref=$base" --retry 2; then
    # shellcheck disable=SC2154 # Set by api.
    [[ $http_status != 404 ]] ||
      die "$name is not in the base commit $base. A key or trust file counts only once it is" \
        "merged: add it in an earlier pull request, or give a path outside the checkout"
    die "cannot read $name from the base commit: HTTP status $http_status." \
      "The job needs the permission contents: read"
  fi
  located=$PWD/base/$name
  jq --exit-status --raw-output 'objects | select(.type == "file" and .encoding == "base64") | .content' \
    answer.json >content.b64 || die "$name is not a file of at most 1 MB in the base commit $base"
  mkdir -p "${located%/*}"
  base64 --decode content.b64 >"$located"
}

# locate_trusted PATH DIRECTORY: as `locate`, for a file that decides what is trusted.
locate_trusted() {
  locate "$@"
  [[ $located != "$checkout" ]] || die "'$1' is the checkout, not a file"
  if [[ -n $base ]] && in_checkout "$located"; then
    read_from_base "${located#"$checkout"/}"
  else
    refuse_links "$located"
  fi
}

# locate_trust_file PATH: sets $located to a copy of a trust file in which every key,
# and the log copy, is named by its trusted location. The copy is alone in its
# directory, so a relative path in a member that we do not know finds nothing.
locate_trust_file() {
  local directory name names keys=()
  local key_paths='(.[keys_unsorted[] | select(endswith("Keys") or . == "log")] | .. | strings)'
  locate "$(dirname -- "$1")" "$checkout"
  directory=$located
  locate_trusted "$1" "$checkout"
  jq --exit-status --slurp 'select(length == 1) | .[0] | objects' "$located" >trust.json ||
    die "the trust file $1 cannot be read as a JSON object"
  # jq keeps the last of two members with one name, which could drop a demand unseen.
  [[ $(jq --stream . "$located") == "$(jq --stream . trust.json)" ]] ||
    die "the trust file $1 has two members with one name"
  jq --raw-output "$key_paths"' | if explode | any(. < 32) then error("control character") else . end' \
    trust.json >key-names || die "the trust file $1 has a control character in a path"
  mapfile -t names <key-names
  for name in "${names[@]}"; do
    locate_trusted "$name" "$directory"
    keys+=("$located")
  done
  mkdir trust
  located=$PWD/trust/trust.json
  # shellcheck disable=SC2016 # These variables are jq's.
  jq '[path('"$key_paths"')] as $paths
    | reduce range($paths | length) as $i (.; setpath($paths[$i]; $ARGS.positional[$i]))' \
    trust.json --args "${keys[@]}" >"$located"
}
