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
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install --no-cache-dir --requirement .ci/requirements.txt
      - name: Allow the user namespaces that the tests of `run` need
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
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
