package file_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/readback/readback/internal/testkit/trial"
	"github.com/readback/readback/verifiers"
)

func TestColumnsAreConverted(t *testing.T) {
	root := t.TempDir()
	if err := os.WriteFile(filepath.Join(root, "t.csv"), []byte("id;sum;due\n007;1.200;01.03.2026 10:00\n008;75,25;\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	v := verifiers.New(verifiers.Config{FileRoots: []string{root}})
	defer v.Close()
	for columns, want := range map[string]string{
		`sum: {as: number}`:               "wrong_type: state the decimal separator",
		`sum: {as: number, decimal: "."}`: "wrong_type: in row 2",
		`total: {as: number}`:             "wrong_type: no column",
	} {
		trial.Want(t, columns, trial.Read(t, v, `{file: {path: "{x}", as: csv, columns: {`+columns+`}}}`, "t.csv"), want)
	}
	const source = `{file: {path: "{x}", as: csv, columns: {sum: {as: number, decimal: ","}, due: {as: time, layout: "02.01.2006 15:04", zone: Europe/Berlin, optional: true}}},
  require: ["body.content == [{'id': '007', 'sum': 1200, 'due': '2026-03-01T09:00:00Z'}, {'id': '008', 'sum': 75.25, 'due': null}]"]}`
	if e := trial.Read(t, v, source, "t.csv"); !e.Resolved {
		t.Error(e.Detail)
	}
}
