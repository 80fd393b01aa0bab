# Copy to .github/workflows/. Replace OWNER with the owner of the agent-custody
# repository, and COMMIT with the full hash of the commit that you have reviewed.
name: Receipts
on: pull_request

permissions:
  contents: read
  pull-requests: write

# Otherwise a slow run could overwrite the comment of a later one.
concurrency:
  group: receipts-${{ github.ref }}
  cancel-in-progress: true

jobs:
  receipts:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: OWNER/agent-custody@COMMIT
        with:
          issuer-key: .custody/keys/gateway.pub
          principal-key: .custody/keys/principal.pub
          approval-key: |
            .custody/keys/approver.pub
            .custody/keys/second-approver.pub
