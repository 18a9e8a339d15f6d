# A reusable GitHub Actions workflow. Copy it to .github/workflows/verbs-conform.yml.
name: verbs-conform

on:
  workflow_call:
    inputs:
      suite-repository:
        description: The OWNER/NAME that holds verbs-conform
        type: string
        required: true
      suite-ref:
        description: Its tag or commit. A baseline belongs to one version of the suite
        type: string
        required: true
      baseline:
        description: The baseline's path in the calling repository
        type: string
        required: true
      hardware-runner:
        description: The label of a self-hosted runner with a device. Empty means the lab
        type: string
        default: ""
      kernel:
        description: The version of the lab's kernel, such as 6.12.122. Empty means the default
        type: string
        default: ""
      module-source:
        description: The folder of a driver, in the calling repository, to build and test in the lab
        type: string
        default: ""
      allow-fixed:
        description: Whether a known failure may pass without turning the job red
        type: boolean
        default: true
      build:
        description: Shell commands that build the provider, run in the calling repository
        type: string
        default: ""
      arguments:
        description: More arguments for verbs-conform, separated by spaces
        type: string
        default: ""
      name:
        description: The artifact's name, which must differ between calls
        type: string
        default: verbs-conform
    secrets:
      suite-token:
        description: A token that can read suite-repository, if that is private
        required: false

permissions:
  contents: read

jobs:
  gate:
    # A pull request from a fork would run a stranger's code on the machine with the device.
    if: >-
      inputs.hardware-runner == '' || !github.event.pull_request ||
      github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ${{ inputs.hardware-runner || 'ubuntu-latest' }}
    container: ${{ inputs.hardware-runner == '' && 'debian:12' || '' }}
    timeout-minutes: 120
    env:
      VERBS_CONFORM_PROJECT: github-${{ github.repository_id }}
      VERBS_CONFORM_JOB: ${{ github.run_id }}-${{ github.run_attempt }}-${{ inputs.name }}
    defaults:
      run:
        shell: bash
    steps:
      - name: Install git
        if: inputs.hardware-runner == ''
        run: apt-get update && apt-get install -y --no-install-recommends git ca-certificates
      - name: Remove the results that an earlier job published
        run: rm -rf results
      - uses: actions/checkout@v4
        with:
          path: provider
          persist-credentials: false
      - uses: actions/checkout@v4
        with:
          repository: ${{ inputs.suite-repository }}
          ref: ${{ inputs.suite-ref }}
          token: ${{ secrets.suite-token || github.token }}
          path: suite
          persist-credentials: false
      # The cache holds the compiled suite, and keeps a pinned kernel after Debian has withdrawn it.
      - uses: actions/cache/restore@v4
        id: cache
        if: inputs.hardware-runner == ''
        with:
          path: |
            ~/.cache/ccache
            ~/.cache/verbs-conform
          key: verbs-conform-${{ inputs.kernel || 'default' }}-at-${{ inputs.suite-ref }}
          restore-keys: verbs-conform-${{ inputs.kernel || 'default' }}-at-
      - name: Build the suite
        run: suite/bootstrap build
      - name: Build the provider
        if: inputs.build != ''
        working-directory: provider
        env:
          BUILD: ${{ inputs.build }}
        run: bash -eo pipefail -c "$BUILD"
      - name: Run the gate
        working-directory: provider
        timeout-minutes: 90
        env:
          VERBS_CONFORM_TARGET: ${{ inputs.hardware-runner == '' && '--lab' || '' }}
          VERBS_CONFORM_KERNEL: ${{ inputs.kernel }}
          VERBS_CONFORM_MODULE_SOURCE: ${{ inputs.module-source }}
          VERBS_CONFORM_ALLOW_FIXED: ${{ inputs.allow-fixed }}
          VERBS_CONFORM_ARGUMENTS: ${{ inputs.arguments }}
          VERBS_CONFORM_BASELINE: ${{ inputs.baseline }}
        run: ../suite/ci/pipelines/gate run
      - name: Publish the summary
        if: always()
        run: |
          suite/ci/pipelines/gate publish results
          if [[ -e results/summary.md ]]; then cat results/summary.md >>"$GITHUB_STEP_SUMMARY"; fi
      - name: Publish junit.xml and the other results
        if: always()
        uses: actions/upload-artifact@v4
        with:
          name: ${{ inputs.name }}
          path: results
      # A red gate saves the cache too, but not a job that never got as far as its results.
      - name: Trim the cache
        id: trim
        if: >-
          !cancelled() && inputs.hardware-runner == '' && steps.cache.outputs.cache-hit != 'true' &&
          hashFiles('results/results.json') != ''
        run: suite/ci/pipelines/gate trim
      - uses: actions/cache/save@v4
        if: always() && steps.trim.outcome == 'success'
        with:
          path: |
            ~/.cache/ccache
            ~/.cache/verbs-conform
          key: ${{ steps.cache.outputs.cache-primary-key }}
