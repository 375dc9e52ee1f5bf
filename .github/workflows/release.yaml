# Publishes a tag. The logic is in hack/make/release.mk, and `make test-release` runs the make steps of job publish against local servers.
name: Release

on:
  push:
    tags:
    - v[0-9]+.[0-9]+.[0-9]+
    - v[0-9]+.[0-9]+.[0-9]+-[a-z]+.[0-9]+

permissions: {}

# Each catalog extends the one before, so releases take turns.
concurrency: release

env:
  VERSION: ${{ github.ref_name }}
  MAINTAINER_NAME: ${{ vars.MAINTAINER_NAME }}
  MAINTAINER_EMAIL: ${{ vars.MAINTAINER_EMAIL }}

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    permissions:
      contents: read
    strategy:
      matrix:
        target: [test, test-release, test-upgrade]
    steps:
    - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
      with:
        fetch-depth: 0 # the upgrade builds the last release from history
        persist-credentials: false
    - uses: actions/setup-go@b7ad1dad31e06c5925ef5d2fc7ad053ef454303e # v7.0.0
      with:
        go-version: "1.26"
        check-latest: true
        cache: false
    - name: Check the inputs
      run: make release-inputs "IMG=ghcr.io/${GITHUB_REPOSITORY,,}:$VERSION"
    - name: Install micromamba, which fetches Helm
      run: |
        "$CONDA/bin/conda" create --yes --prefix "$RUNNER_TEMP/micromamba" --override-channels --channel conda-forge micromamba=2.9.0
        echo "$RUNNER_TEMP/micromamba/bin" >> "$GITHUB_PATH"
    - name: Test
      run: make "$TARGET"
      env:
        TARGET: ${{ matrix.target }}

  publish:
    needs: check
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    permissions:
      contents: write # the release and its files
      packages: write # the images and the chart
    env:
      CATALOG_FROM: /tmp/last-catalog
      PLUGIN_PLATFORMS: linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64
      REPOSITORY_URL: ${{ github.server_url }}/${{ github.repository }}
    steps:
    - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
      with:
        persist-credentials: false
    - uses: actions/setup-go@b7ad1dad31e06c5925ef5d2fc7ad053ef454303e # v7.0.0
      with:
        go-version: "1.26"
        check-latest: true
        cache: false # another run could have written to it
    - name: Install micromamba, which fetches Helm
      run: |
        "$CONDA/bin/conda" create --yes --prefix "$RUNNER_TEMP/micromamba" --override-channels --channel conda-forge micromamba=2.9.0
        echo "$RUNNER_TEMP/micromamba/bin" >> "$GITHUB_PATH"
    - name: Name the image
      run: echo "IMG=ghcr.io/${GITHUB_REPOSITORY,,}:$VERSION" >> "$GITHUB_ENV"
    - name: Fetch the last catalog
      run: make last-catalog
      env:
        GH_TOKEN: ${{ github.token }}
    - name: Build, without credentials
      run: make release
    - name: Log in
      run: docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$GH_TOKEN"
      env:
        GH_TOKEN: ${{ github.token }}
    - name: Publish
      run: make publish
      env:
        GH_TOKEN: ${{ github.token }}
