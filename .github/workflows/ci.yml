name: CI

on: [push, pull_request]

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    container: debian:12
    steps:
      - name: Install the README's prerequisites
        run: apt-get update && apt-get install -y --no-install-recommends ca-certificates g++ git make python3-dev python3-venv
      - uses: actions/checkout@v4
      - name: Let the tests clone the checkout
        run: git config --global --add safe.directory '*'
      - run: .ci/run
