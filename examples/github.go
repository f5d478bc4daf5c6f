package examples

var github = Recipe{
	Name:     "github",
	Summary:  "A commit was approved, merged, passed CI and is deployed",
	Files:    []string{"github.yaml"},
	Services: []Service{{"github", "https://api.github.com"}},
	Secrets:  []Secret{{"GITHUB", "a token that may read contents, pull requests, actions, checks, commit statuses and deployments"}},
	Next: []string{
		"readback contracts apply github.yaml",
		"readback open github --key ship-1 --param owner=OWNER --param repo=REPO --param pull=1 --param commit=FULL_SHA --param branch=main --param environment=production",
	},
}
