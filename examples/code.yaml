# A coding agent is done when it has changed something, every test that passed before still passes, and
# the new tests pass. Readback runs the tests itself, in a sandbox, on a copy of the repository.
name: code
family: code.change
params: {repo: string}
task: run.key
deadline: 24h
settle: 0s
within: 0s
attempts: 3
reveal: [repo, tests]
# A turn that ends with nothing changed, such as the answer to a question, is not counted.
idle: size(repo.changes) == 0
sources:
  repo:
    git:
      folder: "{repo}"
  tests:
    command:
      in: repo
      run: go test -json ./...
      report: go
      # The tests and their runner's settings. The new code must pass them as they were at opening.
      frozen: ["*_test.go", testdata/, fixtures/, __fixtures__/, __snapshots__/, "*.snap", go.mod, go.sum, go.work, vendor/]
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
  # - name: only these paths changed
  #   expect: repo.changes.all(c, c.path.startsWith('src/') && c.old_path.startsWith('src/'))
  # - name: these tests now pass
  #   expect: "'example.com/shop TestRefund' in tests.passed"
