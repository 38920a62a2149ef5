name: DSH conformance
description: Gate DeepSeek Harness plugins on the real host, and keep the tarballs that pass.

inputs:
  targets:
    description: Plugin directories, tarballs or npm names, one on each line. Patterns such as packages/* are expanded.
    default: .
  hosts:
    description: Host versions, or `latest`, separated by spaces. By default, those of the contract.
    default: ""
  args:
    description: More options for `dsh-conformance check`, separated by spaces, such as --strict.
    default: ""
  artifact:
    description: The name to upload the report under. Each job of a matrix needs its own. Empty uploads nothing.
    default: conformance-report

outputs:
  report:
    description: The output directory.
    value: ${{ steps.check.outputs.report }}
  tarball:
    description: The tested tarball, if there is exactly one that passed the whole gate.
    value: ${{ steps.check.outputs.tarball }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.15"
        update-environment: false
    - id: install
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        HOSTS: ${{ inputs.hosts }}
      run: |
        venv="$RUNNER_TEMP/dsh-conformance/venv"
        "$PYTHON" -I -m venv "$venv"
        if [ -d "$venv/Scripts" ]; then bin="$venv/Scripts"; else bin="$venv/bin"; fi
        "$bin/python" -I -m pip install --quiet --disable-pip-version-check "$GITHUB_ACTION_PATH"
        pins=$(cd "$GITHUB_ACTION_PATH/conformance" && cat hosts/releases/versions.py packages/npm.py)
        echo "bin=$bin" >> "$GITHUB_OUTPUT"
        echo "key=$(echo "$pins $HOSTS" | cksum | cut -d ' ' -f 1)" >> "$GITHUB_OUTPUT"
    - uses: actions/cache@v4
      with:
        path: ${{ runner.temp }}/dsh-conformance/cache
        key: dsh-conformance-${{ runner.os }}-${{ runner.arch }}-${{ steps.install.outputs.key }}-${{ hashFiles('**/conformance.yml') }}
        restore-keys: dsh-conformance-${{ runner.os }}-${{ runner.arch }}-${{ steps.install.outputs.key }}-
    - id: check
      shell: bash
      env:
        BIN: ${{ steps.install.outputs.bin }}
        TARGETS: ${{ inputs.targets }}
        HOSTS: ${{ inputs.hosts }}
        ARGS: ${{ inputs.args }}
      run: |
        export DSH_CONFORMANCE_CACHE="${DSH_CONFORMANCE_CACHE:-$RUNNER_TEMP/dsh-conformance/cache}"
        report="$RUNNER_TEMP/dsh-conformance/report"
        echo "report=$report" >> "$GITHUB_OUTPUT"
        set -f
        options=()
        for host in $HOSTS; do options+=(--host "$host"); done
        for argument in $ARGS; do options+=("$argument"); done
        set +f
        IFS=$'\n'
        targets=()
        for target in $TARGETS; do targets+=("$target"); done
        status=0
        "$BIN/dsh-conformance" check "${options[@]}" --out "$report" -- "${targets[@]}" || status=$?
        if [ -f "$report/summary.md" ]; then cat "$report/summary.md" >> "$GITHUB_STEP_SUMMARY"; fi
        passed=("$report"/publish/*.tgz)
        if [ "${#passed[@]}" = 1 ] && [ -f "${passed[0]}" ]; then echo "tarball=${passed[0]}" >> "$GITHUB_OUTPUT"; fi
        exit "$status"
    - if: ${{ !cancelled() && inputs.artifact != '' && steps.install.outcome == 'success' }}
      uses: actions/upload-artifact@v7
      with:
        name: ${{ inputs.artifact }}
        path: ${{ runner.temp }}/dsh-conformance/report
