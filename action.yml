name: Set up hutch
description: Puts hutch on the PATH, and lets the job use the runner's KVM.
inputs:
  archive:
    description: A file or URL from 'make dist'. By default, the release whose tag the action is used at.
    default: ''
  sha256:
    description: The archive's checksum, from the release's SHA256SUMS.
    default: ''
runs:
  using: composite
  steps:
    - shell: bash
      env:
        ARCHIVE: ${{ inputs.archive }}
        SHA256: ${{ inputs.sha256 }}
        RELEASE: ${{ github.server_url }}/${{ github.action_repository }}/releases/download/${{ github.action_ref }}
        TAG: ${{ github.action_ref }}
      run: |
        "$GITHUB_ACTION_PATH/packaging/github-setup" \
          "${ARCHIVE:-$RELEASE/hutch-${TAG#v}-$(uname -m | sed s/aarch64/arm64/).tar}" "$SHA256"
