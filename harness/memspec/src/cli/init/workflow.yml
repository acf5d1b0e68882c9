name: memspec

on: pull_request

permissions:
  contents: read
  pull-requests: write

jobs:
  memory:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: YOUR_ORGANISATION/memspec@main
