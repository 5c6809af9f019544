name: ralph-check review
description: Say whether a coding agent's branch can be merged, story by story.

inputs:
  base:
    description: What the branch is to be merged into. The default is the pull request's base.
    default: ""
  reviewer:
    description: Who reads each story against its criteria. The default is the base's setting. A fork gets none.
    default: ""
  allow-unread:
    description: Whether to pass a branch that has no review item, and that a person has yet to read.
    default: "true"
  verify-command:
    description: The command that must pass. The default is the base's setting, or else the project's test command.
    default: ""
  plan:
    description: The plan, where it is not the only one in a usual place.
    default: ""
  working-directory:
    description: The project's folder in the checkout.
    default: "."

outputs:
  merge:
    description: The answer, which is yes, read or no. It is empty if the review could not run.
    value: ${{ steps.review.outputs.merge }}
  reports:
    description: The folder that holds review.html, review.md and review.xml.
    value: ${{ steps.review.outputs.reports }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v5
      with:
        python-version: "3.12"
        # The project's own tests must find the Python that the workflow has set up for them.
        update-environment: false

    - name: Install ralph-check
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        "$PYTHON" -I -m venv "$RUNNER_TEMP/ralph-check"
        "$RUNNER_TEMP/ralph-check/bin/pip" install --quiet "$GITHUB_ACTION_PATH"

    - id: review
      name: Review the branch
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        INPUT_BASE: ${{ inputs.base }}
        INPUT_REVIEWER: ${{ inputs.reviewer }}
        INPUT_ALLOW_UNREAD: ${{ inputs.allow-unread }}
        INPUT_VERIFY_COMMAND: ${{ inputs.verify-command }}
        INPUT_PLAN: ${{ inputs.plan }}
        IS_FORK: ${{ github.event.pull_request && github.event.pull_request.head.repo.full_name != github.repository }}
      run: |
        if [ "$GITHUB_EVENT_NAME" = pull_request_target ]; then
          echo "::error::A review runs the branch's code, which pull_request_target would give your secrets. Use pull_request."
          exit 2
        fi
        reports=$(mktemp -d "$RUNNER_TEMP/review.XXXXXX")
        options=(--html "$reports/review.html" --markdown "$reports/review.md" --junit "$reports/review.xml")
        if [ -n "$INPUT_BASE" ]; then options+=("--base=$INPUT_BASE"); fi
        if [ -n "$INPUT_VERIFY_COMMAND" ]; then options+=("--verify-command=$INPUT_VERIFY_COMMAND"); fi
        if [ -n "$INPUT_PLAN" ]; then options+=("--plan=$INPUT_PLAN"); fi
        if [ "$INPUT_ALLOW_UNREAD" = true ]; then options+=(--allow-unread); fi
        if [ "$IS_FORK" = true ]; then
          options+=(--reviewer=)
        elif [ -n "$INPUT_REVIEWER" ]; then
          options+=("--reviewer=$INPUT_REVIEWER")
        fi
        # With a record of its own, the review takes nothing over from another job on the same machine.
        status=0
        XDG_STATE_HOME=$(mktemp -d "$RUNNER_TEMP/state.XXXXXX") \
          "$RUNNER_TEMP/ralph-check/bin/ralph-check" review "${options[@]}" || status=$?
        merge=""
        if [ -f "$reports/review.md" ]; then
          cat "$reports/review.md" >>"$GITHUB_STEP_SUMMARY"
          merge=$(head -n 1 "$reports/review.md" | grep -oE 'yes|read|no')
        fi
        printf 'merge=%s\nreports=%s\n' "$merge" "$reports" >>"$GITHUB_OUTPUT"
        exit "$status"
