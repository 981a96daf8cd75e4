name: setup-python
description: Leaves the job the Python that it has.
inputs:
  python-version:
    description: Ignored.
  cache:
    description: Ignored.
  cache-dependency-path:
    description: Ignored.
runs:
  using: composite
  steps:
    - shell: bash
      run: python3 --version
