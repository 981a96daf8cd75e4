# Push the tag v1.2.3 once src/ci_bench/__init__.py has that version.
name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+*"]

permissions: {}

jobs:
  build: # Runs other people's code, so it can write nothing.
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.11"
      - id: version
        name: Check that the tag is the version
        run: |
          version=$(PYTHONPATH=src python3 -B -c 'import ci_bench; print(ci_bench.__version__)')
          if [ "$GITHUB_REF_NAME" != "v$version" ]; then
            echo "::error::The tag is $GITHUB_REF_NAME, but the version is $version"
            exit 1
          fi
      - name: Build the source distribution and the wheel
        run: |
          python3 -m pip install --constraint requirements/development.txt build hatchling
          python3 -m build --no-isolation
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: dist
          path: dist
          overwrite: true

  release:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: 0 # With the tags.
          persist-credentials: false
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: dist
          path: dist
      - id: release
        name: Make the release, unless an earlier attempt did
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          prerelease=true
          if [[ $GITHUB_REF_NAME =~ ^v[0-9]+\.[0-9]+\.[0-9]+$ ]]; then prerelease=false; fi
          echo "prerelease=$prerelease" >> "$GITHUB_OUTPUT"
          gh release view "$GITHUB_REF_NAME" > /dev/null 2>&1 ||
            gh release create "$GITHUB_REF_NAME" dist/* \
              --verify-tag --generate-notes --prerelease="$prerelease"
      - id: major
        name: Move the major tag, but never backwards
        if: steps.release.outputs.prerelease == 'false'
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          major=${GITHUB_REF_NAME%%.*}
          old=$(git rev-parse --quiet --verify "refs/tags/$major" || true)
          if [ -n "$old" ]; then
            newest=$({
              echo "$GITHUB_REF_NAME"
              git tag --points-at "$old^{commit}" | grep -Ex "$major\.[0-9]+\.[0-9]+" || true
            } | sort -V | tail -n 1)
            if [ "$newest" != "$GITHUB_REF_NAME" ]; then
              echo "$major stays at $newest"
              exit 0
            fi
          fi
          # The lease fails if another release has moved it since the checkout.
          git -c credential.helper='!gh auth git-credential' \
            push --force-with-lease="refs/tags/$major:$old" origin "HEAD:refs/tags/$major"
