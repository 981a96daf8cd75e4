name: upload-artifact
description: Copies a folder to where the other stand-in looks for it.
inputs:
  name:
    description: The artifact's name.
  path:
    description: The folder.
  overwrite:
    description: Ignored; each run has a new folder of artifacts.
runs:
  using: composite
  steps:
    - shell: bash
      env:
        NAME: ${{ inputs.name }}
        FOLDER: ${{ inputs.path }}
      run: cp -R "${FOLDER:?}" "$STAND_IN_ARTIFACTS/$NAME"
