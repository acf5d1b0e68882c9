name: CI

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - name: Install actionlint
        run: |
          go install github.com/rhysd/actionlint/cmd/actionlint@latest
          echo "$(go env GOPATH)/bin" >> "$GITHUB_PATH"
      - run: cargo xtask ci

  memory:
    runs-on: ubuntu-latest
    permissions:
      contents: read
      pull-requests: write
    steps:
      - uses: actions/checkout@v5
      - id: memspec
        uses: ./
      - if: ${{ !cancelled() && steps.memspec.outputs.html }}
        uses: actions/upload-artifact@v4
        with:
          name: memory-report
          path: ${{ steps.memspec.outputs.html }}
