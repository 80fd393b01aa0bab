#!/usr/bin/env bash
# Runs actionlint on action.yml and the example workflow, for tools/lint.sh.
#
# actionlint reads an action only when a workflow of the same repository uses it by
# path, and even then skips its steps. So this lays out a repository with two
# workflows: the example, pointed at `./`, and the action recast as a reusable workflow.
set -euo pipefail
cd "$(dirname "$0")/.."

project=$(mktemp -d)
trap 'rm -rf "$project"' EXIT
workflows=$project/.github/workflows
mkdir -p "$project/.git" "$workflows"
cp action.yml "$project"

sed 's|uses: OWNER/agent-custody@COMMIT$|uses: ./|' examples/pull-request/receipts.yml \
  >"$workflows/example.yml"
if ! grep --quiet 'uses: \./$' "$workflows/example.yml"; then
  echo "error: the example workflow does not use the action" >&2
  exit 1
fi

{
  printf 'on:\n  workflow_call:\n'
  sed -n '/^inputs:/,/^$/p' action.yml | sed 's/^  [a-z0-9-]*:$/&\n    type: string/' | sed 's/^/    /'
  printf 'jobs:\n  action:\n    runs-on: ubuntu-latest\n'
  sed -n '/^  steps:/,$s/^/  /p' action.yml
} >"$workflows/action-steps.yml"

cd "$project"
actionlint
