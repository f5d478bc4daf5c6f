package examples

var pocketsmith = Recipe{
	Name:     "pocketsmith",
	Summary:  "A daily, read-only and encrypted monitor of balances and transactions",
	Files:    []string{"pocketsmith.yaml"},
	Services: []Service{{"pocketsmith", "https://api.pocketsmith.com/v2"}},
	Secrets:  []Secret{{"POCKETSMITH", "a developer key"}},
	Next: []string{
		"readback check pocketsmith.yaml --param since=2026-01-01",
		"readback contracts apply pocketsmith.yaml",
		"readback tokens create owner --role reviewer --grant pocketsmith",
	},
}
