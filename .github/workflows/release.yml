name: Release
on:
  push:
    tags: ['v*']
permissions:
  contents: read
jobs:
  build:
    # The package then suits Ubuntu 22.04 and later.
    runs-on: ubuntu-22.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: make dist
      - name: Check the tag against the version
        run: test "$(build/hutch --version)" = "hutch ${GITHUB_REF_NAME#v}"
      - run: mkdir release && mv build/hutch-*.tar build/hutch_*.deb release && cd release && sha256sum hutch* >SHA256SUMS
      - uses: actions/upload-artifact@v4
        with:
          name: release
          path: release
          compression-level: 0
  try:
    needs: build
    strategy:
      matrix:
        os: [ubuntu-22.04, ubuntu-24.04]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v4
        with:
          name: release
      - run: mv hutch-*.tar hutch.tar
      - uses: ./
        with:
          archive: hutch.tar
      - run: hutch doctor --test --engine kvm
  publish:
    needs: try
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: release
      - env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag hutch* SHA256SUMS
