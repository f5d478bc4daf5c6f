package outside

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/readback/readback/internal/testkit/cluster"
	"github.com/readback/readback/internal/testkit/must"
)

const giteaConfig = `WORK_PATH = %[1]s
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = %[2]s
HTTP_PORT = %[3]s
ROOT_URL = http://%[2]s:%[3]s/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
PATH = %[1]s/gitea.db
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[cron.update_checker]
ENABLED = false
[indexer]
ISSUE_INDEXER_TYPE = db
[log]
LEVEL = Warn
`

// Gitea is a code forge with one admin, whose name is GiteaOwner.
type Gitea struct {
	URL string
	// Token is the admin's, for the header "Authorization: token …".
	Token string
}

// GiteaOwner is the admin's name.
const GiteaOwner = "owner"

// StartGitea runs one with no repositories. It takes some seconds, so share it between cases.
func StartGitea(tb testing.TB) *Gitea {
	tb.Helper()
	must.BeLong(tb)
	dir, address := tb.TempDir(), cluster.FreeAddresses(tb, 1)[0]
	host, port, _ := net.SplitHostPort(address)
	config := filepath.Join(dir, "app.ini")
	must.OK(tb, os.WriteFile(config, fmt.Appendf(nil, giteaConfig, dir, host, port), 0o600))
	gitea := func(args ...string) *exec.Cmd {
		return command(tb, dir, "gitea", append([]string{"--config", config, "--work-path", dir}, args...)...)
	}
	var output []byte
	for _, args := range [][]string{
		{"migrate"},
		{"admin", "user", "create", "--admin", "--username", GiteaOwner, "--password", rand.Text(), "--email", "owner@forge.example"},
		{"admin", "user", "generate-access-token", "--username", GiteaOwner, "--scopes", "all", "--raw"},
	} {
		var err error
		if output, err = gitea(args...).CombinedOutput(); err != nil {
			tb.Fatalf("gitea %s: %v: %s", args[0], err, output)
		}
	}
	words := strings.Fields(string(output))
	serve(tb, gitea("web"), address)
	return &Gitea{URL: "http://" + address, Token: words[len(words)-1]}
}

// Call sends body as JSON to a path under /api/v1, as the admin, and gives the reply. A refusal fails the test.
func (g *Gitea) Call(tb testing.TB, method, path string, body any) []byte {
	tb.Helper()
	data, err := json.Marshal(body)
	must.OK(tb, err)
	request, err := http.NewRequestWithContext(tb.Context(), method, g.URL+"/api/v1"+path, bytes.NewReader(data))
	must.OK(tb, err)
	request.Header.Set("Authorization", "token "+g.Token)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	must.OK(tb, err)
	defer func() { _ = response.Body.Close() }()
	reply, err := io.ReadAll(response.Body)
	must.OK(tb, err)
	if response.StatusCode >= http.StatusMultipleChoices {
		tb.Fatalf("%s %s: %s: %s", method, path, response.Status, reply)
	}
	return reply
}
