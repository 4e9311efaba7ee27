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
      options: --init --tmpfs /dev/shm:exec,size=6g # scripts/test keeps its databases there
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
      - run: .ci/run
      - run: CGO_ENABLED=0 GOOS=darwin GOARCH=arm64 go build ./cmd/...
      - run: CGO_ENABLED=0 GOOS=windows GOARCH=amd64 go build ./cmd/...
