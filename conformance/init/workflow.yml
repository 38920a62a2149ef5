# Gates every change, publishes the tested tarball on a version tag, and tries the newest host each week.
# It needs the repository variable DSH_CONFORMANCE_REPOSITORY (OWNER/NAME) and, to publish, the secret NPM_TOKEN.
# Set the variable DSH_CONFORMANCE_REF to a tag or commit to pin the gate.
name: __NAME__

on:
  push:
    branches: [main, master]
    tags: [__TAGS__]
  pull_request:
  schedule:
    - cron: "17 3 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - if: vars.DSH_CONFORMANCE_REPOSITORY == ''
        run: |
          echo "::error::Set the repository variable DSH_CONFORMANCE_REPOSITORY to the OWNER/NAME of dsh-conformance."
          exit 1
      # Side by side, so that the gate and its report are never packed with the plugin.
      - uses: actions/checkout@v6
        with:
          path: source
          persist-credentials: false
      - uses: actions/checkout@v6
        with:
          repository: ${{ vars.DSH_CONFORMANCE_REPOSITORY }}
          ref: ${{ vars.DSH_CONFORMANCE_REF }}
          path: dsh-conformance
          persist-credentials: false
      - uses: actions/setup-node@v6
        with:
          node-version: 26
      - name: Install the plugin's build tools
        working-directory: __INSTALL_IN__
        run: __INSTALL__
      - uses: ./dsh-conformance
        with:
          targets: __PLUGIN__
          hosts: ${{ github.event_name == 'schedule' && 'latest' || '' }}

  publish:
    if: github.event_name == 'push' && github.ref_type == 'tag'
    needs: gate
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: actions/download-artifact@v8
        with:
          name: conformance-report
          path: conformance-report
      - uses: actions/setup-node@v6
        with:
          node-version: 26
      - name: Publish the bytes that passed
        env:
          NPM_TOKEN: ${{ secrets.NPM_TOKEN }}
        run: |
          registry=$(npm config get registry)
          echo "${registry#*:}:_authToken=\${NPM_TOKEN}" > .npmrc
          version=$(node -p 'require("./conformance-report/report.json").runs[0].plugin.version')
          case "$version" in *-*) tag=next ;; *) tag=latest ;; esac
          npm publish ./conformance-report/publish/*.tgz --tag "$tag"
