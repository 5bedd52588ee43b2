# Include this in .gitlab-ci.yml, and copy gate and checks.txt to ci/. Replace `make` and ./benchmark with yours.
# Set the variables TRACEWELL_URL and TRACEWELL_TOKEN, the latter masked. The runner needs `tracewell` and
# the right to trace.
performance-gate:
  tags: [tracewell]
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    GIT_DEPTH: "0"
  script:
    - mkdir .base
    - git archive "$CI_MERGE_REQUEST_DIFF_BASE_SHA" | tar -x -C .base
    - make -C .base
    - make
    - ci/gate .base . ./benchmark
  allow_failure:
    exit_codes: 5
  artifacts:
    when: always
    paths: [gate.md]
    reports:
      junit: gate.xml
