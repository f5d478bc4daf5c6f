package file_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/readback/readback/internal/testkit/trial"
	"github.com/readback/readback/verifiers"
)

func TestFiles(t *testing.T) {
	base := t.TempDir()
	root := filepath.Join(base, "root")
	at := func(name string) string { return filepath.Join(root, name) }
	for name, text := range map[string]string{
		"a": "abc", "crlf": "\uFEFFa\r\nb\r", "bare.csv": "1,5\n2,6", "../outside": "abc", "data/keys/k": "key", "secrets/S": "secret", "t.csv": "\uFEFFid;n\r\n1;2,5\r\n", "j": "\xff\xfe[\x001\x00]\x00",
	} {
		if err := errors.Join(os.MkdirAll(filepath.Dir(at(name)), 0o700), os.WriteFile(at(name), []byte(text), 0o600),
			os.Chtimes(at(name), time.Time{}, time.Unix(60, 0))); err != nil {
			t.Fatal(err)
		}
	}
	if err := errors.Join(os.Symlink("a", at("in")), os.Symlink("../outside", at("out")), os.Symlink("data/keys", at("keys")),
		os.Symlink("gone", at("dangling")), os.Link(at("data/keys/k"), at("hard")), syscall.Mkfifo(at("pipe"), 0o600)); err != nil {
		t.Fatal(err)
	}
	v := verifiers.New(verifiers.Config{FileRoots: []string{root, at("unmounted"), at("data/keys")}, DataDir: at("data"), SecretsDir: at("secrets")})
	defer v.Close()
	const abc = `{"content":"abc","exists":true,"modified":"1970-01-01T00:01:00Z","sha256":"ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad","size":3}`
	const missing = `{"content":null,"exists":false,"modified":null,"sha256":null,"size":null}`
	for name, want := range map[string]string{
		"a": abc, "in": abc, "b": missing, "no": missing, "no/b": "unreachable: no folder", "no/such/b": "unreachable: no folder", "a/b": "unreachable: no folder",
		"../outside": "incomplete: parts", "/a": "incomplete: parts", "out": "unreachable: link", "dangling": "unreachable: link",
		"data/keys/k": "auth: own data", "data/none": "auth: own data", "keys/k": "auth: own data", "keys/none": "auth: own data",
		"hard": "auth: own data", "secrets/S": "auth: own data", "pipe": "wrong_type: not a file", "unmounted/a": "unreachable: root",
	} {
		trial.Want(t, name, trial.Read(t, v, fmt.Sprintf(`{file: {path: "%s/{x}", as: text}}`, root), name), want)
	}
	trial.Want(t, "outside", trial.Read(t, v, `{file: {path: "{x}"}}`, filepath.Join(base, "outside")), "auth: --file-root")
	trial.Want(t, "no header", trial.Read(t, v, `{file: {path: "{x}", as: csv}}`, at("bare.csv")), "wrong_type: no header")
	trial.Want(t, "not JSON", trial.Read(t, v, `{file: {path: "{x}", as: json}}`, at("a")), "wrong_type: as json")
	for name, source := range map[string]string{
		"t.csv": `{file: {path: "{x}", as: csv}, require: ["body.content == [{'id': '1', 'n': '2,5'}]"]}`,
		"crlf":  `{file: {path: "{x}", as: raw}, require: ['body.content == "\ufeffa\r\nb\r"']}`,
		"j":     `{file: {path: "{x}", as: json}, require: ["body.content == [1]"]}`,
	} {
		if e := trial.Read(t, v, source, at(name)); !e.Resolved {
			t.Errorf("%s: %s", name, e.Detail)
		}
		if e := trial.Read(t, v, source, at("b")); e.Resolved {
			t.Errorf("%s: a missing file met the requirement", name)
		}
	}
}
