# Copy this to .github/workflows/, and gate and checks.txt to ci/. Replace `make` and ./benchmark with yours.
# The runner needs `tracewell` and the right to trace. It runs the change's code with that right, so
# changes from forks are not gated.
name: Performance gate

on: pull_request

permissions:
  contents: read

jobs:
  gate:
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: [self-hosted, linux]
    steps:
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.event.pull_request.base.sha }}
          path: base
          persist-credentials: false
      - uses: actions/checkout@v4
        with:
          path: new
          persist-credentials: false
      - name: Build both
        run: make -C base && make -C new
      - name: Record and compare
        env:
          TRACEWELL_URL: ${{ vars.TRACEWELL_URL }}
          TRACEWELL_TOKEN: ${{ secrets.TRACEWELL_TOKEN }}
        run: |
          rm -f gate.md
          status=0
          new/ci/gate base new ./benchmark || status=$?
          if [ -f gate.md ]; then cat gate.md >>"$GITHUB_STEP_SUMMARY"; fi
          if [ "$status" = 5 ]; then echo "::warning::The performance gate could not tell"; else exit "$status"; fi
