#!/usr/bin/env bash
# The action's one step: verifies, publishes the report, and exits as the verifier did.
set -euo pipefail
here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
# shellcheck source=action/common.sh
source "$here/common.sh"

# Away from the checkout, a relative entry of PATH cannot find the branch's files.
scratch=$(mktemp -d "$RUNNER_TEMP/agent-custody.XXXXXX")
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

# The runner obeys `::` at the start of a line and `##[` anywhere in one, and both
# stdout and stderr may quote an input or a file name. Nothing reaches it unfiltered.
defuse() { tr -c '\n -~' '?' | sed 's/##\[/##?/g'; }
show() { defuse <"$1" | sed 's/^/| /'; }

status=0
env -u INPUT_GITHUB_TOKEN bash "$here/verify.sh" >report.md 2>verify.log || status=$?
show verify.log
if [[ ! -s report.md ]]; then
  ((status != 0)) || status=1
  printf '%s\n' "$marker" '## agent-custody receipts' '' \
    '**Not verified.** The verifier did not run. The job log has the reason.' >report.md
  reason=$(defuse <verify.log | sed -n '/^error: /{s///; s/%/%25/g; p;}')
  reason=${reason%%$'\n'*}
  echo "::error::The verifier did not run${reason:+: $reason}"
fi
show report.md
cat report.md >>"$GITHUB_STEP_SUMMARY" || echo '::warning::The job summary cannot be written.'

if [[ -n $INPUT_GITHUB_TOKEN ]] && ! bash "$here/comment.sh" report.md >comment.log 2>&1; then
  show comment.log
  echo '::warning::The token cannot write a pull request comment. The result is in the job summary only.'
fi
exit "$status"
