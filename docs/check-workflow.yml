# For zstd's repository, as .github/workflows/linux-import.yml.
# Set the variables FREEZE_REPOSITORY and FREEZE_COMMIT there, to say where freeze comes from.
name: Linux import

on:
  pull_request:
  push:
    branches: [dev] # fills the cache that pull requests start from
  schedule:
    - cron: "17 3 * * 1"

permissions:
  contents: read

jobs:
  check:
    if: github.event_name != 'schedule'
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/checkout@v7
        with:
          repository: ${{ vars.FREEZE_REPOSITORY }}
          ref: ${{ vars.FREEZE_COMMIT }}
          path: .freeze
          persist-credentials: false
      - uses: ./.freeze

  each-commit:
    if: github.event_name == 'pull_request' && github.event.pull_request.commits > 1
    runs-on: ubuntu-latest
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2]
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/checkout@v7
        with:
          repository: ${{ vars.FREEZE_REPOSITORY }}
          ref: ${{ vars.FREEZE_COMMIT }}
          path: .freeze
          persist-credentials: false
      - uses: ./.freeze
        with:
          range: ${{ github.event.pull_request.base.sha }}..${{ github.event.pull_request.head.sha }}
          shard: ${{ matrix.shard }}/${{ strategy.job-total }}

  fuzz:
    if: github.event_name == 'schedule'
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/checkout@v7
        with:
          repository: ${{ vars.FREEZE_REPOSITORY }}
          ref: ${{ vars.FREEZE_COMMIT }}
          path: .freeze
          persist-credentials: false
      - uses: ./.freeze
        with:
          stages: fuzz
          fuzz: "900"
      - if: failure()
        uses: actions/upload-artifact@v7
        with:
          name: reproducers
          path: freeze-reproducers
