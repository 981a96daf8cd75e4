name: upload-artifact
description: Copies a folder to where the story hands it to the API server.
inputs:
  name:
    description: The artifact's name.
  path:
    description: The folder.
  overwrite:
    description: Taken as true.
  retention-days:
    description: Ignored.
runs:
  using: composite
  steps:
    - shell: bash
      env:
        NAME: ${{ inputs.name }}
        FOLDER: ${{ inputs.path }}
      run: |
        rm -rf "${STAND_IN_ARTIFACTS:?}/${NAME:?}"
        cp -R "${FOLDER:?}" "$STAND_IN_ARTIFACTS/$NAME"
