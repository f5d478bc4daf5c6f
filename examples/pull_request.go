package examples

var pullRequest = Recipe{
	Name:     "pull-request",
	Summary:  "As code, and the commit is pushed, its pull request open and its checks green, on GitHub or Gitea",
	Files:    []string{"pull-request.yaml"},
	Services: []Service{{"git", "https://github.com"}, {"api", "https://api.github.com"}},
	Secrets:  []Secret{{"FORGE", "a token that may read contents, pull requests, actions, checks and commit statuses"}},
	Next: []string{
		"readback contracts apply pull-request.yaml",
		"readback open pull-request --key task-1 --param repo=$PWD --param owner=OWNER --param name=NAME --param base=main",
	},
}
