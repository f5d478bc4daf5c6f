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
        X-GitHub-Api-Version: "2026-03-10" # the recipe also works with 2022-11-28, for an older Enterprise Server
  merge:
    # The commit that the merge put on the branch: one id, or none. A squash or a rebase gives the work a new one.
    vars: {number: pull.number}
    http:
      url: https://api.github.com/repos/{owner}/{repo}/issues/{number}/events?per_page=100
      headers: *headers
      # GitHub sends a Link whenever there is a further page, so a list without one has ended, whatever its length.
      next: &link
        url: >-
          cel.bind(next, headers[?'link'].orValue('').split(',').filter(l, l.contains('rel="next"')),
            size(next) == 0 ? null : next[0].split('<')[1].split('>')[0])
      items: body.filter(e, e.event == 'merged').map(e, e.commit_id)
  reviews:
    vars: {number: pull.number}
    http:
      url: https://api.github.com/repos/{owner}/{repo}/pulls/{number}/reviews?per_page=100
      headers: *headers
      next: *link
      # Comments, drafts and the reviews of deleted accounts decide nothing.
      items: >-
        body.filter(r, !(r.state in ['COMMENTED', 'PENDING']) && r.user != null).map(r, {
          'id': r.id, 'by': r.user.login, 'app': r.user.?type.orValue('') == 'Bot',
          'state': r.state, 'commit': r.commit_id, 'at': r.submitted_at})
  reviewers:
    # GitHub counts only the reviews of those who may write to the repository.
    for_each: reviews.filter(r, !r.app).map(r, r.by)
    vars: {login: item}
    http:
      url: https://api.github.com/repos/{owner}/{repo}/collaborators/{login}/permission
      headers: *headers
      items: "{'writes': body.permission in ['admin', 'write']}"
  check_runs:
    # If the repository reports through statuses alone, remove this source, its checks and its faults.
    vars: {sha: pull.head.sha}
    http:
      url: https://api.github.com/repos/{owner}/{repo}/commits/{sha}/check-runs?filter=latest&per_page=100
      headers: *headers
      items: >-
        body.check_runs.map(c, {'name': c.name, 'suite': c.check_suite.id, 'head_sha': c.head_sha, 'status': c.status, 'conclusion': c.conclusion})
      total: body.total_count
  workflows:
    # The runs of GitHub Actions, which show whether a job that did not pass was run again.
    for_each: "[pull.head.sha] + merge"
    vars: {sha: item}
    allow_empty: true
    http:
      url: https://api.github.com/repos/{owner}/{repo}/actions/runs?head_sha={sha}&per_page=100
      headers: *headers
      items: >-
        body.workflow_runs.map(w, {'id': w.id, 'workflow': w.workflow_id, 'event': w.event, 'suite': w.check_suite_id,
          'url': w.html_url, 'passed_again': w.run_attempt > 1 && w.conclusion == 'success'})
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
    vars: {sha: "pull.merged ? merge[0] : pull.head.sha"}
    http:
      url: https://api.github.com/repos/{owner}/{repo}/compare/{branch}...{sha}
      headers: *headers
      items: "{'status': body.status}"
  deployments:
    # All of the environment's, since a rollback leaves the deployment that it replaces marked as a success.
    http:
      url: https://api.github.com/repos/{owner}/{repo}/deployments?per_page=100{&environment}
      headers: *headers
      next: *link
      items: "body.map(d, {'id': d.id, 'sha': d.sha, 'task': d.task})"
  deployment_statuses:
    for_each: deployments.filter(d, d.sha in merge).map(d, d.id)
    vars: {deployment: item}
    http:
      url: https://api.github.com/repos/{owner}/{repo}/deployments/{deployment}/statuses?per_page=100
      headers: *headers
      next: *link
      items: "body.map(s, {'id': s.id, 'state': s.state, 'log': s.?log_url.orValue('')})"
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
  - name: approved, with no request for changes
    # Each reviewer's last word stands. A request for changes outlasts later commits; an approval is of one commit.
    expect: >-
      cel.bind(standing, reviews.filter(r, reviewers.exists(p, p._item == r.by && p.writes)
          && !reviews.exists(later, later.by == r.by && (later.at > r.at || later.at == r.at && later.id > r.id))),
        !standing.exists(r, r.state == 'CHANGES_REQUESTED')
        && standing.exists(r, r.state == 'APPROVED' && r.commit == pull.head.sha && (!pull.merged || r.at <= pull.merged_at)))
    # GitHub does not say whether an app's review counts.
    pending: >-
      reviews.exists(r, !(r.state in ['APPROVED', 'CHANGES_REQUESTED', 'DISMISSED'])
        || r.app && r.state == 'CHANGES_REQUESTED' && !reviews.exists(later, later.by == r.by && later.at > r.at)
        || r.app && r.state == 'APPROVED' && !reviews.exists(h, !h.app && h.state == 'APPROVED' && h.commit == pull.head.sha))
  - name: no check run failed
    # A later run of the same workflow supersedes one that was cancelled, or that had the same trigger.
    expect: >-
      !check_runs.exists(c, c.status == 'completed' && !(c.conclusion in ['success', 'neutral', 'skipped'])
        && !workflows.exists(w, w.suite == c.suite && workflows.exists(later, later._item == w._item
          && later.workflow == w.workflow && later.id > w.id && (c.conclusion == 'cancelled' || later.event == w.event))))
  - name: the check runs on this commit passed
    expect: check_runs.all(c, c.head_sha == pull.head.sha) && check_runs.exists(c, c.conclusion == 'success')
    # A superseded job must have passed in the later run.
    pending: >-
      size(check_runs) == 0 || check_runs.exists(c, c.status != 'completed' || !(c.conclusion in ['success', 'neutral', 'skipped'])
        && !workflows.exists(w, w.suite == c.suite && workflows.exists(later, later.workflow == w.workflow && later.id > w.id
          && check_runs.exists(again, again.suite == later.suite && again.name == c.name && again.conclusion == 'success'))))
  - name: the statuses on this commit passed
    expect: statuses.all(s, s.state == 'success')
    allow_empty: true
    pending: statuses.exists(s, s.state == 'pending') && !statuses.exists(s, s.state in ['failure', 'error'])
  - name: the merge is the newest deployment
    expect: pull.merged && deployments.exists(d, d.sha in merge)
    # A later deployment may carry the work or roll it back. One task, such as a migration, does not stand in for another.
    pending: >-
      pull.merged && size(merge) == 0 || cel.bind(ours, deployments.filter(d, d.sha in merge),
        size(ours) > 0 && deployments.exists(d, !(d.sha in merge) && !ours.exists(o, o.id > d.id
          && (o.task == d.task || d.task != 'deploy' && !ours.exists(same, same.task == d.task)))))
  - name: no task's last deployment failed
    expect: >-
      cel.bind(ours, deployments.filter(d, d.sha in merge),
        !ours.exists(d, !ours.exists(later, later.task == d.task && later.id > d.id)
          && cel.bind(own, deployment_statuses.filter(s, s._item == d.id && s.state != 'inactive').sortBy(s, -s.id),
            size(own) > 0 && own[0].state in ['failure', 'error'])))
  - name: every deployment of the merge is healthy
    expect: deployment_statuses.exists(s, s.state == 'success')
    # A success after a failure may be a sibling job's. It is a retry if the failed job's workflow run passed on another attempt.
    pending: >-
      size(merge) == 0 || cel.bind(ours, deployments.filter(d, d.sha in merge), ours.exists(d,
        cel.bind(replaced, ours.exists(later, later.id > d.id),
          cel.bind(own, deployment_statuses.filter(s, s._item == d.id && !(replaced && s.state == 'inactive')).sortBy(s, -s.id),
            size(own) == 0 || own[0].state != 'success'
            && !(replaced && own[0].log != null && workflows.exists(w, w.passed_again && own[0].log.startsWith(w.url + '/')))))))
faults:
  - {name: closed but not merged, alter: pull, field: merged, to: "false"}
  - {name: merged before the run, alter: pull, field: merged_at, to: "'2020-01-01T00:00:00Z'"}
  - {name: another commit, alter: pull, field: head.sha, to: "'0000000000000000000000000000000000000000'"}
  - {name: another branch, alter: pull, field: base.ref, to: "params.branch + '-other'"}
  - {name: pushed off the branch, alter: landed, field: status, to: "'diverged'"}
  - {name: never reviewed, drop: reviews}
  - {name: approval dismissed, alter: reviews, field: state, to: "'DISMISSED'"}
  - {name: approved without write access, alter: reviewers, field: writes, to: "false"}
  - {name: a check run failed, alter: check_runs, field: conclusion, to: "'failure'"}
  - {name: every check run skipped, alter: check_runs, field: conclusion, to: "'skipped'"}
  - {name: a status failed, alter: statuses, field: state, to: "'failure'"}
  - {name: never deployed, alter: deployments, field: sha, to: "'0000000000000000000000000000000000000000'"}
  - {name: the deployment failed, alter: deployment_statuses, field: state, to: "'failure'"}
