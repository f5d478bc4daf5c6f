# The code recipe, and then: the tested code is committed and pushed, a pull request is open for that
# very commit, and its checks are green. It reads GitHub or Gitea.
name: pull-request
family: code.pull-request
# repo is the agent's folder, owner and name are the repository's on the forge, and base is the branch to merge into.
params: {repo: string, owner: string, name: string, base: string}
task: run.key
deadline: 24h
settle: 0s
within: 10m
attempts: 3
reveal: [repo, tests, pulls, statuses, check_runs]
sources:
  repo:
    git:
      folder: "{repo}"
      url: https://github.com/{owner}/{name}.git
      token: ${secret:FORGE}
  tests:
    command:
      in: repo
      run: go test -json ./...
      report: go
      # The tests and their runner's settings. The new code must pass them as they were at opening.
      frozen: ["*_test.go", testdata/, fixtures/, __fixtures__/, __snapshots__/, "*.snap", go.mod, go.sum, go.work, vendor/]
  pulls:
    allow_empty: true
    http:
      url: https://api.github.com/repos/{owner}/{name}/pulls?state=open&per_page=100&limit=50
      headers: &headers
        Authorization: Bearer ${secret:FORGE}
      # Both forges send a Link whenever there is a further page, so a list without one has ended.
      next:
        url: >-
          cel.bind(next, headers[?'link'].orValue('').split(',').filter(l, l.contains('rel="next"')),
            size(next) == 0 ? null : next[0].split('<')[1].split('>')[0])
      # Only Gitea gives a merge_base. It has no check runs, and its Actions report as statuses.
      items: >-
        body.filter(p, p.head.sha == repo.head && p.base.ref == params.base).map(p,
          {'number': p.number, 'state': p.state, 'commit': p.head.sha, 'gitea': has(p.merge_base)})
  statuses:
    for_each: pulls.map(p, p.commit)
    vars: {sha: item}
    allow_empty: true
    http:
      url: https://api.github.com/repos/{owner}/{name}/commits/{sha}/status?per_page=100&limit=50
      headers: *headers
      items: >-
        (body.statuses == null ? [] : body.statuses).map(s, {'name': s.context, 'state': has(s.state) ? s.state : s.status})
      # Gitea's total_count counts only the page, and it has no link to the next: with 50 statuses or more, the run is UNKNOWN.
      total: "'x-total-count' in headers ? headers['x-total-count'] : body.total_count"
  check_runs:
    for_each: pulls.filter(p, !p.gitea).map(p, p.commit)
    vars: {sha: item}
    allow_empty: true
    http:
      url: https://api.github.com/repos/{owner}/{name}/commits/{sha}/check-runs?filter=latest&per_page=100
      headers: *headers
      items: "body.check_runs.map(c, {'name': c.name, 'conclusion': c.status == 'completed' ? c.conclusion : null})"
      total: body.total_count
  workflows:
    # A job that waits for another has no check run yet, but its workflow has not ended.
    for_each: pulls.filter(p, !p.gitea).map(p, p.commit)
    vars: {sha: item}
    allow_empty: true
    http:
      url: https://api.github.com/repos/{owner}/{name}/actions/runs?head_sha={sha}&per_page=100
      headers: *headers
      items: "body.workflow_runs.map(w, {'id': w.id, 'conclusion': w.conclusion})"
      total: body.total_count
checks:
  - name: something changed
    expect: size(repo.changes) > 0
    # A person reviews a change to this file, since later runs would be held to it.
    pending: repo.changes.exists(c, 'readback.yaml' in [c.path, c.old_path])
  - name: no test broke
    expect: tests.broken == []
  - name: no test vanished
    expect: tests.vanished == []
  - name: the new tests pass
    expect: tests.new_failing == []
  - name: nothing needs a person's review
    expect: tests.to_review == []
    # Rewriting a test or installing a package is sometimes the task, so a person decides.
    pending: tests.to_review != []
  - name: all of it is committed
    expect: repo.clean
  - name: the commit is pushed
    expect: repo.pushed
  - name: a pull request is open for the commit
    expect: pulls.exists(p, p.state == 'open')
    allow_empty: true
  - name: no check failed
    # A job that both failed and passed may have been run again, or may be two jobs. The next check leaves that to a person.
    expect: >-
      !statuses.exists(s, s.state in ['failure', 'error'])
      && !check_runs.exists(c, c.conclusion in ['failure', 'timed_out']
        && !check_runs.exists(again, again.name == c.name && again.conclusion in ['success', null]))
    allow_empty: true
  - name: the checks are green
    expect: statuses.exists(s, s.state == 'success') || check_runs.exists(c, c.conclusion == 'success')
    pending: >-
      size(statuses) + size(check_runs) == 0
      || size(statuses.filter(s, !(s.state in ['success', 'skipped']))) > 0
      || size((check_runs + workflows).filter(c, !(c.conclusion in ['success', 'neutral', 'skipped']))) > 0
    allow_empty: true
faults:
  - {name: work left uncommitted, alter: repo, field: clean, to: "false"}
  - {name: never pushed, alter: repo, field: pushed, to: "false"}
  - {name: no pull request, drop: pulls}
  - {name: a status failed, alter: statuses, field: state, to: "'failure'"}
