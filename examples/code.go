package examples

var code = Recipe{
	Name:    "code",
	Summary: "A coding agent changed something, broke no test, and its new tests pass",
	Files:   []string{"code.yaml"},
	Next: []string{
		"readback check code.yaml --param repo=$PWD --file-root . --allow-commands .",
		"readback contracts apply code.yaml",
	},
}
