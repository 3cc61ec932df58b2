name: freeze check
description: Check that a change to zstd still imports into the Linux kernel and works there.
branding:
  icon: check-circle
  color: blue

inputs:
  upstream:
    description: The checkout of zstd.
    default: .
  range:
    description: Check each commit of A..B, which needs the history. By default, the working tree.
    default: ""
  shard:
    description: Check only the I-th of N stretches of the range, given as I/N.
    default: ""
  stages:
    description: The stages, with commas. By default import, proof, build and behaviour.
    default: ""
  strict:
    description: Fail on warnings too, if "true".
    default: "false"
  rules:
    description: A file or folder to use in place of the shipped rules.
    default: ""
  fuzz:
    description: Also fuzz each target for this many seconds.
    default: ""
  artifacts:
    description: The folder for the fuzzer's reproducers.
    default: freeze-reproducers
  kernel:
    description: Also merge into this kernel tree and run its kbuild.
    default: ""
  junit:
    description: Write JUnit XML to this file.
    default: ""

runs:
  using: composite
  steps:
    - name: Install freeze and its tools
      shell: bash
      env:
        KERNEL: ${{ inputs.kernel }}
      run: |
        packages=(git ca-certificates python3-venv coccinelle zstd)
        packages+=(gcc libc6-dev binutils clang lld llvm libclang-rt-dev)
        [ -z "$KERNEL" ] || packages+=(make flex bison bc libelf-dev libssl-dev)
        [ "$(uname -m)" = x86_64 ] || packages+=(gcc-x86-64-linux-gnu)
        if ! command -v dpkg-query >/dev/null; then
          echo "::error title=freeze check::This action needs a Debian or Ubuntu runner."
          exit 2
        fi
        missing=()
        for package in "${packages[@]}"; do
          # dpkg also knows a package that was removed and left its settings.
          state=$(dpkg-query -W -f '${db:Status-Status} ' "$package" 2>/dev/null || true)
          [[ " $state" = *" installed "* ]] || missing+=("$package")
        done
        if [ "${#missing[@]}" != 0 ]; then
          as_root=()
          [ "$(id -u)" = 0 ] || as_root=(sudo)
          "${as_root[@]}" apt-get -qq update
          "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
            apt-get -qq install -y --no-install-recommends "${missing[@]}"
        fi
        python3 -m venv "$RUNNER_TEMP/freeze"
        "$RUNNER_TEMP/freeze/bin/pip" install -q "$GITHUB_ACTION_PATH"

    - name: Restore the cache
      uses: actions/cache/restore@v5
      with:
        path: ${{ runner.temp }}/freeze-cache
        key: freeze-${{ runner.arch }}-${{ github.run_id }}
        restore-keys: freeze-${{ runner.arch }}-

    - name: Check
      shell: bash
      env:
        FREEZE_CACHE_DIR: ${{ runner.temp }}/freeze-cache
        FREEZE_CACHE_SIZE: 2G
        UPSTREAM: ${{ inputs.upstream }}
        RANGE: ${{ inputs.range }}
        SHARD: ${{ inputs.shard }}
        STAGES: ${{ inputs.stages }}
        STRICT: ${{ inputs.strict }}
        RULES: ${{ inputs.rules }}
        FUZZ: ${{ inputs.fuzz }}
        ARTIFACTS: ${{ inputs.artifacts }}
        KERNEL: ${{ inputs.kernel }}
        JUNIT: ${{ inputs.junit }}
      run: |
        words=("--upstream=$UPSTREAM" --format=github)
        [ -z "$RANGE" ] || words+=("--range=$RANGE")
        [ -z "$SHARD" ] || words+=("--shard=$SHARD")
        [ -z "$STAGES" ] || words+=("--stage=$STAGES")
        [ "$STRICT" != true ] || words+=(--strict)
        [ -z "$RULES" ] || words+=("--rules=$RULES")
        [ -z "$FUZZ" ] || words+=("--fuzz=$FUZZ")
        [ -z "$ARTIFACTS" ] || words+=("--artifacts=$ARTIFACTS")
        [ -z "$KERNEL" ] || words+=("--kernel=$KERNEL")
        [ -z "$JUNIT" ] || words+=("--junit=$JUNIT")
        "$RUNNER_TEMP/freeze/bin/freeze" check "${words[@]}"

    # Also after a failure or a timeout, so that the next run goes on from here.
    - name: Save the cache
      if: always()
      uses: actions/cache/save@v5
      with:
        path: ${{ runner.temp }}/freeze-cache
        key: freeze-${{ runner.arch }}-${{ github.run_id }}-${{ github.run_attempt }}-${{ github.job }}-${{ inputs.shard }}
