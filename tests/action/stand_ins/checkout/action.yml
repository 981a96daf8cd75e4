name: checkout
description: Checks out one commit at depth 1, as actions/checkout does and act does not.
inputs:
  ref:
    description: The branch or commit.
  persist-credentials:
    description: Ignored; there are none.
runs:
  using: composite
  steps:
    - shell: bash
      env:
        REF: ${{ inputs.ref || github.sha }}
      run: |
        git init -q .
        git remote add origin "$STAND_IN_ORIGIN"
        git fetch -q --no-tags --depth=1 origin "$REF"
        git switch -q --detach FETCH_HEAD
        echo "checked out $(git rev-parse HEAD), commits: $(git rev-list --count --all)"
