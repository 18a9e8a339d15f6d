# GitLab CI templates. Include this file, and extend .verbs-conform-lab or .verbs-conform-hardware.

# Define this again in your own file, with the commands that build your provider. They reach the
# shell as written. In VERBS_CONFORM_BUILD_COMMAND, GitLab expands $NAME first, so write $$NAME.
.verbs-conform-build:
  script:
    - bash -eo pipefail -c "${VERBS_CONFORM_BUILD_COMMAND-}"

.verbs-conform:
  timeout: 2h
  variables:
    # A job that reaches its own timeout runs no after_script, and uploads nothing.
    RUNNER_SCRIPT_TIMEOUT: 100m
    RUNNER_AFTER_SCRIPT_TIMEOUT: 10m
    VERBS_CONFORM_PROJECT: gitlab-$CI_PROJECT_ID
    VERBS_CONFORM_JOB: $CI_JOB_ID
  script:
    - rm -rf .verbs-conform verbs-conform-results
    - git clone -q -- "${VERBS_CONFORM_URL:?}" .verbs-conform
    - git -C .verbs-conform checkout -q "${VERBS_CONFORM_REF:?}" --
    - .verbs-conform/bootstrap build
    - !reference [.verbs-conform-build, script]
    - cd "$CI_PROJECT_DIR"
    - .verbs-conform/ci/pipelines/gate run
  after_script:
    - .verbs-conform/ci/pipelines/gate publish verbs-conform-results
  artifacts:
    when: always
    expose_as: verbs-conform
    paths:
      - verbs-conform-results/
    reports:
      junit: verbs-conform-results/junit*.xml

.verbs-conform-lab:
  extends: .verbs-conform
  image: debian:12
  variables:
    VERBS_CONFORM_TARGET: --lab
    VERBS_CONFORM_CACHE: $CI_PROJECT_DIR/.verbs-conform-cache
    CCACHE_DIR: $CI_PROJECT_DIR/.verbs-conform-cache/ccache
    CCACHE_MAXSIZE: 1G
    # With Docker, after_script runs in a new container, which keeps only the project's folder.
    XDG_STATE_HOME: $CI_PROJECT_DIR/.verbs-conform/state
  # The cache holds the compiled suite, and keeps a pinned kernel after Debian has withdrawn it.
  cache:
    key: verbs-conform-$VERBS_CONFORM_KERNEL
    paths:
      - .verbs-conform-cache/
    when: always
  before_script:
    - apt-get update && apt-get install -y --no-install-recommends git ca-certificates
  after_script:
    - !reference [.verbs-conform, after_script]
    - .verbs-conform/ci/pipelines/gate trim

# For a runner with the shell executor. Give the job its `tags`.
.verbs-conform-hardware:
  extends: .verbs-conform
  resource_group: verbs-conform-hardware
