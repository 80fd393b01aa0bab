name: agent-custody receipts
description: Verify the receipts committed to a pull request, and post the result on it

inputs:
  path:
    description: The directory of receipts
    default: .custody/receipts
  issuer-key:
    description: Files of the keys that may issue receipts, one per line. Required without `trust`
  principal-key:
    description: Files of the keys that may sign grants, one per line
  approval-key:
    description: Files of the keys that may approve calls, one per line
  log-key:
    description: Files of the keys that may sign tree heads, one per line
  log-url:
    description: A log from which to fetch the keys that sign its tree heads
  log-keyid:
    description: The ids of the keys to accept from `log-url`, one per line
  log-id:
    description: The name that every tree head must carry
  require-strict:
    description: Whether to demand receipts from a gateway in strict mode, `true` or `false`
    default: "false"
  trust:
    description: A JSON file of keys and options, as for `agent-custody verify --trust`
  keys-from:
    description: Where a pull request's key and trust files are read, `base` or `checkout`
    default: base
  version:
    description: The release to download if no agent-custody is on PATH
    default: 0.1.0
  sha256:
    description: The SHA-256 of that release's archive, if the action does not list it
  github-token:
    description: The token that posts the comment. Empty for no comment
    default: ${{ github.token }}
  comment-author:
    description: The login that `github-token` posts as
    default: github-actions[bot]

runs:
  using: composite
  steps:
    - name: Verify the receipts
      shell: bash
      # An expression in `run` would be pasted into the script, so all go through `env`.
      run: bash "$GITHUB_ACTION_PATH/action/run.sh"
      env:
        INPUT_PATH: ${{ inputs.path }}
        INPUT_ISSUER_KEY: ${{ inputs.issuer-key }}
        INPUT_PRINCIPAL_KEY: ${{ inputs.principal-key }}
        INPUT_APPROVAL_KEY: ${{ inputs.approval-key }}
        INPUT_LOG_KEY: ${{ inputs.log-key }}
        INPUT_LOG_URL: ${{ inputs.log-url }}
        INPUT_LOG_KEYID: ${{ inputs.log-keyid }}
        INPUT_LOG_ID: ${{ inputs.log-id }}
        INPUT_REQUIRE_STRICT: ${{ inputs.require-strict }}
        INPUT_TRUST: ${{ inputs.trust }}
        INPUT_KEYS_FROM: ${{ inputs.keys-from }}
        INPUT_VERSION: ${{ inputs.version }}
        INPUT_SHA256: ${{ inputs.sha256 }}
        INPUT_GITHUB_TOKEN: ${{ inputs.github-token }}
        INPUT_COMMENT_AUTHOR: ${{ inputs.comment-author }}
        ACTION_REPOSITORY: ${{ github.action_repository }}
        JOB_TOKEN: ${{ github.token }}
