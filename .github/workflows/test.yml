name: Test on real KVM
on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:
permissions:
  contents: read
jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-22.04, ubuntu-24.04]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cache/hutch/kernel-*
            ~/.cache/hutch/image-*
          key: guest-${{ matrix.os }}-${{ hashFiles('kernel-config/*', 'images/build', 'images/default.packages') }}
      - run: packaging/github-setup
      - run: make setup && make -j "$(nproc)"
      - name: Prove that this is real KVM
        run: |
          status=0
          build/hutch doctor --test --engine kvm --json >doctor.json || status=$?
          cat doctor.json
          exit "$status"
      - run: make test
      - run: make bench
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: results-${{ matrix.os }}
          path: |
            doctor.json
            build/bench/results.json
