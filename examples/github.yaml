# A commit is shipped when its pull request was approved and merged during the run, CI passed
# on that very commit, and the merge is what the environment now runs.
name: github
family: code.ship
params: {owner: string, repo: string, pull: int, commit: string, branch: string, environment: string}
deadline: 24h
settle: 2s
within: 10m
sources:
  pull:
    # A short id can be made to fit two commits.
    require: ["params.commit.matches('^[0-9a-fA-F]{40}$')"]
    http:
      # There is no absent_on: GitHub answers 404 to a token that lacks access.
      url: https://api.github.com/repos/{owner}/{repo}/pulls/{pull}
      headers: &headers
        Authorization: Bearer ${secret:GITHUB}
        Accept: application/vnd.github+json
        X-GitHub-Api-Version: "2022-11-28"
  reviews:
    vars: {number: pull.number}
    http:
      url: https://api.github.com/repos/{owner}/{repo}/pulls/{number}/reviews?per_page=100
      headers: *headers
      # Comments, drafts and reviews of other commits decide nothing.
      items: body.filter(r, r.state in ['APPROVED', 'CHANGES_REQUESTED', 'DISMISSED'] && r.commit_id == pull.head.sha)
  check_runs:
    # If the repository reports through statuses alone, remove this source, its checks and its faults.
    vars: {sha: pull.head.sha}
    http:
      url: https://api.github.com/repos/{owner}/{repo}/commits/{sha}/check-runs?filter=latest&per_page=100
      headers: *headers
      items: body.check_runs
      total: body.total_count
  statuses:
    vars: {sha: pull.head.sha}
    require: [body.sha == pull.head.sha]
    allow_empty: true
    http:
      url: https://api.github.com/repos/{owner}/{repo}/commits/{sha}/status?per_page=100
      headers: *headers
      items: body.statuses
      total: body.total_count
  landed:
    # A squash or a rebase puts the work on the branch under another id.
    vars: {sha: "pull.merged ? pull.merge_commit_sha : pull.head.sha"}
    http:
      url: https://api.github.com/repos/{owner}/{repo}/compare/{branch}...{sha}
      headers: *headers
      items: "{'status': body.status}"
  deployments:
    # All of the environment's, since a rollback leaves the deployment that it replaces marked as a success.
    http:
      url: https://api.github.com/repos/{owner}/{repo}/deployments?per_page=100{&environment}
      headers: *headers
      items: "body.map(d, {'id': d.id, 'sha': d.sha})"
  deployment_statuses:
    for_each: >-
      cel.bind(ids, deployments.filter(d, d.sha == pull.merge_commit_sha).map(d, d.id),
        size(ids) == 0 ? [] : [math.greatest(ids)])
    vars: {deployment: item}
    http:
      url: https://api.github.com/repos/{owner}/{repo}/deployments/{deployment}/statuses?per_page=100
      headers: *headers
checks:
  - name: the pull request brings this commit to the branch
    expect: pull.head.sha == params.commit.lowerAscii() && pull.base.ref == params.branch
  - name: merged after the run opened
    expect: pull.merged && timestamp(pull.merged_at) > run.opened_at
    # GitHub gives whole seconds, so a merge in the second of the opening may lie on either side.
    pending: >-
      pull.merged && timestamp(pull.merged_at) <= run.opened_at
      && timestamp(pull.merged_at) + duration('1s') > run.opened_at
  - name: on the branch
    expect: landed.status in ['behind', 'identical']
  - name: approved by the latest review of this commit
    # Each reviewer's last word stands.
    expect: >-
      cel.bind(standing, reviews.filter(r, !reviews.exists(later, later.user.id == r.user.id
          && (timestamp(later.submitted_at) > timestamp(r.submitted_at) || later.submitted_at == r.submitted_at && later.id > r.id))),
        !standing.exists(r, r.state == 'CHANGES_REQUESTED')
        && standing.exists(r, r.state == 'APPROVED' && r.author_association in ['OWNER', 'MEMBER', 'COLLABORATOR']
          && (!pull.merged || timestamp(r.submitted_at) <= timestamp(pull.merged_at))))
    # Anyone can approve in a public repository, but a member whom the token cannot see also looks like a stranger.
    pending: >-
      size(reviews) > 0
      && !reviews.exists(r, r.state != 'APPROVED' || r.author_association in ['OWNER', 'MEMBER', 'COLLABORATOR'])
  - name: no check run failed
    expect: "!check_runs.exists(c, c.status == 'completed' && !(c.conclusion in ['success', 'neutral', 'skipped']))"
  - name: the check runs on this commit passed
    expect: check_runs.all(c, c.head_sha == pull.head.sha) && check_runs.exists(c, c.conclusion == 'success')
    pending: size(check_runs) == 0 || check_runs.exists(c, c.status != 'completed')
  - name: the statuses on this commit passed
    expect: statuses.all(s, s.state == 'success')
    allow_empty: true
    pending: statuses.exists(s, s.state == 'pending') && !statuses.exists(s, s.state in ['failure', 'error'])
  - name: the merge is the newest deployment
    expect: pull.merged && deployments.exists(d, d.sha == pull.merge_commit_sha)
    # A later deployment may carry the work or roll it back.
    pending: >-
      deployments.exists(d, d.sha == pull.merge_commit_sha)
      && deployments.sortBy(d, -d.id)[0].sha != pull.merge_commit_sha
  - name: the deployment is healthy
    expect: deployment_statuses.sortBy(s, -s.id)[0].state == 'success'
    pending: size(deployment_statuses) == 0 || !(deployment_statuses.sortBy(s, -s.id)[0].state in ['success', 'failure', 'error'])
faults:
  - {name: closed but not merged, alter: pull, field: merged, to: "false"}
  - {name: merged before the run, alter: pull, field: merged_at, to: "'2020-01-01T00:00:00Z'"}
  - {name: another commit, alter: pull, field: head.sha, to: "'0000000000000000000000000000000000000000'"}
  - {name: another branch, alter: pull, field: base.ref, to: "params.branch + '-other'"}
  - {name: pushed off the branch, alter: landed, field: status, to: "'diverged'"}
  - {name: never reviewed, drop: reviews}
  - {name: approval dismissed, alter: reviews, field: state, to: "'DISMISSED'"}
  - {name: a check run failed, alter: check_runs, field: conclusion, to: "'failure'"}
  - {name: every check run skipped, alter: check_runs, field: conclusion, to: "'skipped'"}
  - {name: a status failed, alter: statuses, field: state, to: "'failure'"}
  - {name: never deployed, alter: deployments, field: sha, to: "'0000000000000000000000000000000000000000'"}
  - {name: the deployment failed, alter: deployment_statuses, field: state, to: "'failure'"}
