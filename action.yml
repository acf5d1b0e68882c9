name: memspec
description: Fails a pull request that changes memory, and says what changed.

inputs:
  cases:
    description: The folder of cases.
    default: cases
  golden:
    description: The folder of goldens.
    default: golden
  max-increase:
    description: How much any figure may grow without new goldens, such as 2% or 10MiB. By default any change fails.
    default: ""
  allow-writes:
    description: A folder in which script steps really write. By default, all that they write is discarded.
    default: ""
  time-on:
    description: A target on which to time cases, such as numpy. A case that is slower than its baseline fails the job.
    default: ""
  timed-cases:
    description: The folder or file of cases to time. By default, all the cases.
    default: ""
  comment-id:
    description: Tells this job's comment from those of other memspec jobs.
    default: memory
  token:
    description: Used to comment, if it may write to pull requests. An empty one turns the comment off.
    default: ${{ github.token }}

outputs:
  html:
    description: The path of the HTML report.
    value: ${{ steps.check.outputs.html }}
  timings:
    description: With time-on, the path of the timing report.
    value: ${{ steps.check.outputs.timings }}

runs:
  using: composite
  steps:
    # The binary depends on these sources, on the Rust that this file names, and on the system that it is linked for.
    - name: Name the binary
      id: binary
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH"
        sources=$(find action.yml Cargo.toml Cargo.lock cases harness -type f -print0 | LC_ALL=C sort -z | xargs -0 sha256sum)
        system=$(uname -sm; getconf GNU_LIBC_VERSION 2>/dev/null || true)
        echo "key=memspec-$(sha256sum <<< "$sources $system" | cut -c 1-64)" >> "$GITHUB_OUTPUT"

    - name: Restore the binary
      id: cache
      uses: actions/cache/restore@v5
      with:
        key: ${{ steps.binary.outputs.key }}
        path: ${{ runner.temp }}/memspec/bin

    # Cargo reads .cargo/config.toml from the folder that it starts in and those above, so it starts outside the checkout.
    - name: Build memspec
      id: build
      if: steps.cache.outputs.cache-hit != 'true'
      shell: bash
      run: |
        unset "${!RUSTC@}" RUSTFLAGS CARGO_ENCODED_RUSTFLAGS "${!CARGO_BUILD_@}" "${!CARGO_PROFILE_@}" "${!CARGO_TARGET_@}"
        mkdir -p "$RUNNER_TEMP/memspec/bin"
        cd "$RUNNER_TEMP/memspec"
        rustup run --install 1.95.0 cargo build --locked --release --target-dir build \
          --manifest-path "$GITHUB_ACTION_PATH/harness/memspec/Cargo.toml" --bin memspec
        cp build/release/memspec bin
        rm -r build

    # At once, since a job that fails its gate would save nothing at its end.
    - name: Save the binary
      if: steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v5
      with:
        key: ${{ steps.binary.outputs.key }}
        path: ${{ runner.temp }}/memspec/bin

    # Inputs reach the script through the environment, so that they stay text.
    - name: Check memory
      id: check
      shell: bash
      env:
        CASES: ${{ inputs.cases }}
        GOLDEN: ${{ inputs.golden }}
        MAX_INCREASE: ${{ inputs.max-increase }}
        ALLOW_WRITES: ${{ inputs.allow-writes }}
        TIME_ON: ${{ inputs.time-on }}
        TIMED_CASES: ${{ inputs.timed-cases }}
        COMMENT_ID: ${{ inputs.comment-id }}
        BASE: ${{ github.event.pull_request.base.sha }}
        GITHUB_TOKEN: ${{ inputs.token }}
      run: |
        memspec=$RUNNER_TEMP/memspec/bin/memspec
        out=$(mktemp -d "$RUNNER_TEMP/report.XXXXXX")
        # Status 1 is a verdict, which the last command gives again. Status 2 ends the job here.
        GITHUB_TOKEN='' "$memspec" check --golden="$GOLDEN" ${MAX_INCREASE:+"--max-increase=$MAX_INCREASE"} \
          ${ALLOW_WRITES:+"--allow-writes=$ALLOW_WRITES"} --format json --output "$out/report.json" -- "$CASES" || [ $? -eq 1 ]
        "$memspec" merge "$out/report.json" --format html --output "$out/report.html" || [ $? -eq 1 ]
        echo "html=$out/report.html" >> "$GITHUB_OUTPUT"
        if [ -n "$TIME_ON" ]; then
          GITHUB_TOKEN='' "$memspec" bench --target="$TIME_ON" --golden="$GOLDEN" --format json --output "$out/timings.json" \
            -- "${TIMED_CASES:-$CASES}" || [ $? -eq 1 ]
          echo "timings=$out/timings.json" >> "$GITHUB_OUTPUT"
        fi
        if [ -n "$BASE" ]; then
          # The merge that is checked out may have a later first parent than the event's base.
          for commit in "$BASE" $(git cat-file commit HEAD | sed -n '2s/^parent //p'); do
            git cat-file -e "$commit" 2>/dev/null || git fetch --quiet --depth 1 origin "$commit" || true
          done
        fi
        "$memspec" github "$out/report.json" ${TIME_ON:+"$out/timings.json"} \
          --base="$BASE" --cases="$CASES" --golden="$GOLDEN" --comment-id="$COMMENT_ID"
