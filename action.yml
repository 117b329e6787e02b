name: skillcov
description: >-
  Gate a run's skill coverage against the main line, keep one summary comment on the pull request
  up to date, and add the main branch's runs to a shared history.

inputs:
  results:
    description: The results and logs of this commit, one file, folder or glob on each line.
    default: results
  history:
    description: A bucket URL, a folder or git:BRANCH.
    default: git:skillcov-history
  map:
    description: The skill map.
    default: skills.yaml
  comment:
    description: >-
      The name of the pull request's comment. Give each use of the action its own, or "false" for
      no comment.
    default: skillcov
  token:
    description: The token that writes the comment.
    default: ${{ github.token }}

outputs:
  exit-code:
    description: 0 if the gate passed, 1 if it failed, and 2 if it could not judge the run.
    value: ${{ steps.judge.outputs.exit-code }}

# Inputs reach the scripts only as variables, so that no branch name or path is run as a command.
runs:
  using: composite
  steps:
    - name: Install skillcov, unless the job has it
      shell: bash
      run: |
        if ! command -v skillcov > /dev/null; then
          python3 -m venv "$RUNNER_TEMP/skillcov"
          "$RUNNER_TEMP/skillcov/bin/pip" install --quiet "$GITHUB_ACTION_PATH/coverage_core"
          mkdir -p "$RUNNER_TEMP/skillcov/command"
          ln -sf ../bin/skillcov "$RUNNER_TEMP/skillcov/command/skillcov"
          echo "$RUNNER_TEMP/skillcov/command" >> "$GITHUB_PATH"
        fi

    - name: Judge the run
      id: judge
      shell: bash
      env:
        RESULTS: ${{ inputs.results }}
        HISTORY: ${{ inputs.history }}
        SKILLCOV_MAP: ${{ inputs.map }}
      run: |
        files=()
        while read -r line; do [ -z "$line" ] || files+=("$line"); done <<< "$RESULTS"
        summary="$RUNNER_TEMP/skillcov-summary.md"
        code=0
        skillcov gate --baseline "$HISTORY" -- "${files[@]}" || code=$?
        if ! skillcov report --baseline "$HISTORY" --format markdown -- "${files[@]}" > "$summary"
        then
          # The comment must not go on showing the last commit's verdict.
          echo "**❌ skillcov could not judge this commit.** The job's log says why." > "$summary"
          code=2
        fi
        cat "$summary" >> "$GITHUB_STEP_SUMMARY"
        echo "exit-code=$code" >> "$GITHUB_OUTPUT"

    - name: Comment on the pull request
      if: ${{ github.event.pull_request.number && inputs.comment != 'false' }}
      shell: bash
      env:
        GH_TOKEN: ${{ inputs.token }}
        GH_ENTERPRISE_TOKEN: ${{ inputs.token }}
        NUMBER: ${{ github.event.pull_request.number }}
        COMMIT: ${{ github.event.pull_request.head.sha }}
        MARK: <!-- ${{ inputs.comment }} -->
      run: |
        export GH_HOST="${GITHUB_SERVER_URL#*://}"
        repository="repos/$GITHUB_REPOSITORY"
        body="$RUNNER_TEMP/skillcov-comment.md"
        { echo "$MARK"; cat "$RUNNER_TEMP/skillcov-summary.md"; printf '\n%s\n' "$COMMIT"; } > "$body"
        write_comment() {
          newest=$(gh api "$repository/pulls/$NUMBER" --jq .head.sha) || return
          [ "$newest" = "$COMMIT" ] || return 0  # a slow job must not overwrite a later commit's
          found=$(gh api --paginate "$repository/issues/$NUMBER/comments" \
            --jq '.[] | select(.body | startswith(env.MARK)) | .id') || return
          if [ -n "$found" ]; then
            gh api --silent -X PATCH "$repository/issues/comments/${found%%$'\n'*}" -F "body=@$body"
          else
            gh api --silent -X POST "$repository/issues/$NUMBER/comments" -F "body=@$body"
          fi
        }
        write_comment || echo "::warning::skillcov wrote no comment. That needs the permission" \
          "pull-requests: write, which a fork does not get. The job summary has the same text."

    - name: Add the run to the history
      if: >-
        ${{ github.ref == format('refs/heads/{0}', github.event.repository.default_branch)
        && !github.event.pull_request && steps.judge.outputs.exit-code != '2' }}
      shell: bash
      env:
        RESULTS: ${{ inputs.results }}
        HISTORY: ${{ inputs.history }}
        SKILLCOV_MAP: ${{ inputs.map }}
      run: |
        files=()
        while read -r line; do [ -z "$line" ] || files+=("$line"); done <<< "$RESULTS"
        skillcov push --run "$GITHUB_REF_NAME-$GITHUB_RUN_NUMBER" \
          --label "branch=$GITHUB_REF_NAME" --label "commit=$GITHUB_SHA" -- "$HISTORY" "${files[@]}"

    - name: Give the verdict
      shell: bash
      env:
        CODE: ${{ steps.judge.outputs.exit-code }}
      run: exit "$CODE"
