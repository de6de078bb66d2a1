# Builds the sdist and one abi3 wheel for each platform, and tries each wheel. It publishes nothing.
name: wheels

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  wheel:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15-intel, macos-15, windows-2025]
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: rustup toolchain install stable --profile minimal && rustup default stable
      - if: runner.os != 'Windows'
        run: make wheel
      - if: runner.os == 'Windows'
        run: python -m pip wheel --no-deps --wheel-dir dist .
      - name: Check that pip takes it for glibc 2.17
        if: runner.os == 'Linux'
        run: >-
          python -m pip install --dry-run --no-deps --target unused
          --platform "manylinux2014_$(uname -m)" dist/*.whl
      - run: python -m pip install dist/*.whl
      - run: python .ci/try_install.py
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.os }}
          path: dist
          if-no-files-found: error

  sdist:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: make sdist
      - uses: actions/upload-artifact@v4
        with:
          name: sdist
          path: dist
          if-no-files-found: error
