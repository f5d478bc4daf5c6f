package examples

var sqlRow = Recipe{
	Name:    "sql-row",
	Summary: "A row is in a database exactly once, with the right values",
	Files:   []string{"sql-row.yaml"},
	Secrets: []Secret{{"DB", "a postgres://, mysql:// or sqlite:// address, with a user who may only SELECT"}},
	Next: []string{
		`readback check sql-row.yaml --param reference=A-17 --param 'values={"status": "paid", "total": 12.50}'`,
		"readback contracts apply sql-row.yaml",
	},
}
