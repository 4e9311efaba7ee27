name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    # Debian, because the runner's own MySQL conflicts with MariaDB's packages.
    container:
      image: golang:1.26-bookworm
      options: --init --shm-size 1g
    timeout-minutes: 40
    env:
      GOFLAGS: -buildvcs=false # the checkout belongs to another user
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # the upgrade tests build the released commit
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - run: scripts/test
      - run: scripts/lint
