name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    # The image has Python, Java, Kotlin, CMake and rustup.
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          # `cargo xtask install` clones the checkout.
          fetch-depth: 0
          persist-credentials: false

      # .ci/run installs these itself only for root. xtask/src/setup.rs says what each is for.
      - name: Install the emulators and cross compilers
        run: |
          sudo apt-get update
          sudo apt-get install -y --no-install-recommends \
            qemu-system-arm qemu-system-misc qemu-user \
            gcc-aarch64-linux-gnu libc6-dev-arm64-cross \
            gcc-arm-none-eabi libnewlib-arm-none-eabi \
            python3-venv valgrind

      # The firmware's budgets and the lints hold for one compiler: the oldest that is supported.
      - name: Install Rust
        run: |
          version=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
          rustup toolchain install "$version" --profile minimal --component clippy,rustfmt
          rustup default "$version"

      - run: .ci/run --release
