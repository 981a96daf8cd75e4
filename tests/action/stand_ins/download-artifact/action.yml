name: download-artifact
description: Copies the matching artifacts. As on GitHub, a lone one gets no subfolder.
inputs:
  pattern:
    description: Which names.
  path:
    description: The folder.
runs:
  using: composite
  steps:
    - shell: bash
      env:
        PATTERN: ${{ inputs.pattern }}
        FOLDER: ${{ inputs.path }}
      run: |
        shopt -s nullglob
        set -- "$STAND_IN_ARTIFACTS"/$PATTERN
        if [ $# -gt 1 ]; then mkdir -p "$FOLDER"; fi
        if [ $# -gt 0 ]; then cp -R "$@" "$FOLDER"; fi
