package file_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/testkit/trial"
	"github.com/readback/readback/verifiers"
)

func TestListing(t *testing.T) {
	root := t.TempDir()
	at := func(name string) string { return filepath.Join(root, name) }
	for _, name := range strings.Fields("out/a.csv out/.b.csv out/c.txt out/x/d.csv out/x/x/e.csv out/[1]*.txt out/e\u0301.log data/key odd/a.csv") {
		must.OK(t, errors.Join(os.MkdirAll(filepath.Dir(at(name)), 0o700), os.WriteFile(at(name), []byte("n\n1"), 0o600), os.Chtimes(at(name), time.Time{}, time.Unix(60, 0))))
	}
	must.OK(t, errors.Join(os.Mkdir(at("empty"), 0o700), os.Symlink("../out", at("odd/link")), os.Symlink(t.TempDir(), at("away")),
		syscall.Mkfifo(at("odd/pipe"), 0o600), os.Link(at("data/key"), at("hard"))))
	v := verifiers.New(verifiers.Config{FileRoots: []string{root}, DataDir: at("data")})
	defer v.Close()
	for _, c := range []struct{ list, x, want string }{
		{"out/x/", "", "d.csv x:folder"},
		{"{x}/*.csv", "out", ".b.csv a.csv"},
		{root + "/out/[a-c].???", "", "a.csv c.txt"},
		{"out/**/**/*.csv", "", ".b.csv a.csv x/d.csv x/x/e.csv"},
		{"out/x/**", "", "d.csv x:folder x/e.csv"},
		{"out/*/d.csv", "", "x/d.csv"},
		{"out/{x}*", "[1]*", "[1]*.txt"},
		{"out/{x}*", "*", ""},
		{"out/{x}.*", "\u00e9", "e\u0301.log"},
		{"./*d", "", "hard odd:folder"},
		{"empty", "", ""},
		{"odd", "", "a.csv link:link pipe:other"},
		{"odd/**", "", "incomplete: link is a link"},
		{"none/*", "", "unreachable: no folder"},
		{"out/a.csv", "", "wrong_type: not a folder"},
		{"away", "", "unreachable: cannot be followed"},
		{"data", "", "auth: own data"},
		{"d*/*", "", "auth: own data"},
		{"out/{x}", "../data", "incomplete: parts"},
		{"{x}", filepath.Dir(root), "auth: --file-root"},
	} {
		e := trial.Read(t, v, fmt.Sprintf(`{file: {list: %q}}`, c.list), c.x)
		if e.Resolved {
			var rows []struct{ Path, Type string }
			must.OK(t, json.Unmarshal(e.Value, &rows))
			var names []string
			for _, row := range rows {
				names = append(names, strings.TrimSuffix(row.Path+":"+row.Type, ":file"))
			}
			e.Value = []byte(strings.Join(names, " "))
		}
		trial.Want(t, c.list, e, c.want)
	}
	const row = `"modified":"1970-01-01T00:01:00Z","name":"a.csv","path":"a.csv",`
	trial.Want(t, "a row", trial.Read(t, v, `{file: {list: "out/a*"}}`, ""), `[{`+row+`"size":3,"type":"file"}]`)
	trial.Want(t, "content", trial.Read(t, v, `{file: {list: "out/*.csv", as: csv}, require: ["body.map(f, f.content) != [[{'n': '1'}], [{'n': '1'}]]"]}`, ""), "requirement: not met")
	trial.Want(t, "one that cannot be read", trial.Read(t, v, `{file: {list: "out/a*", as: json}}`, ""), "wrong_type: a.csv: the file")
	trial.Want(t, "a hard link", trial.Read(t, v, `{file: {list: "h*", as: text}}`, ""), "auth: own data")
	for _, pattern := range []string{"*.{csv,txt}", "[!a]*", "a**", "[a", "~/out", "out/../data", `out\a`} {
		if _, err := trial.Parse(fmt.Sprintf(`{file: {list: %q}}`, pattern)); err == nil {
			t.Errorf("%s was admitted", pattern)
		}
	}
}
