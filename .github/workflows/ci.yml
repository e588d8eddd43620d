name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.14"]
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - uses: mamba-org/setup-micromamba@v2 # for Helm and the Kubernetes API server
      - uses: actions/cache@v4
        with:
          path: data
          key: data-${{ hashFiles('tools/public_data/SHA256SUMS') }}
      - run: make data
      # As root, because the script installs the system packages that it lacks.
      - run: sudo --preserve-env env "PATH=$PATH" .ci/run
      - if: github.event_name == 'push'
        run: sudo --preserve-env env "PATH=$PATH" make test-slow
