name: checkout
description: Checks out one commit at depth 1, as actions/checkout does and act does not.
inputs:
  ref:
    description: The commit.
    default: ${{ github.sha }}
  persist-credentials:
    description: Ignored; there are none.
runs:
  using: composite
  steps:
    - shell: bash
      env:
        COMMIT: ${{ inputs.ref }}
      run: |
        git init -q .
        git remote add origin "$STAND_IN_ORIGIN"
        git fetch -q --no-tags --depth=1 origin "$COMMIT"
        git switch -q --detach "$COMMIT"
        echo "checked out $(git rev-parse HEAD), commits: $(git rev-list --count --all)"
