name: Readback
description: Check a pull request by the readback.yaml of its base, with the tests run in a sandbox. It needs a Linux runner with apt.
inputs:
  base:
    description: The branch or commit that the change is for. Check out with fetch-depth 0, so that it is there.
    default: ${{ github.event.pull_request.base.sha }}
  artifact:
    description: The name under which the summary, the pack and its key are uploaded.
    default: readback
outputs:
  folder:
    description: The folder that has summary.md, pack.zip and key.pub.
    value: ${{ steps.check.outputs.folder }}
runs:
  using: composite
  steps:
    - name: Install Readback and its sandbox
      shell: bash
      run: |
        sudo apt-get update -qq
        sudo apt-get install -y -qq bubblewrap
        # Ubuntu 24.04 keeps user namespaces from programs that have no AppArmor profile.
        sudo sysctl --ignore -w kernel.apparmor_restrict_unprivileged_userns=0
        GOTOOLCHAIN=auto GOWORK=off GOFLAGS= go build -C "$GITHUB_ACTION_PATH" -o "$RUNNER_TEMP/readback" ./cmd/readback
    - name: Check the change
      id: check
      shell: bash
      env:
        BASE: ${{ inputs.base }}
      # The summary goes to its file alone, as a line of a test's output could pass for a workflow command in the log.
      run: |
        folder=$(mktemp -d "$RUNNER_TEMP/readback-XXXXXX")/result
        echo "folder=$folder" >> "$GITHUB_OUTPUT"
        "$RUNNER_TEMP/readback" ci --base="$BASE" --out "$folder" >> "$GITHUB_STEP_SUMMARY"
    - name: Keep the pack
      if: ${{ !cancelled() && steps.check.outputs.folder }}
      uses: actions/upload-artifact@v4
      with:
        name: ${{ inputs.artifact }}
        path: ${{ steps.check.outputs.folder }}
