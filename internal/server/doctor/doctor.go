// Package doctor examines an installation, and changes nothing in it.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/nats-io/nats.go"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/bus/broker"
	"github.com/readback/readback/internal/chromium"
	"github.com/readback/readback/internal/datadir"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/secrets"
	"github.com/readback/readback/internal/secrets/certs"
	"github.com/readback/readback/internal/secrets/login"
	"github.com/readback/readback/internal/system"
	"github.com/readback/readback/receipts"
)

// patience bounds each check.
const patience = 20 * time.Second

// State is what a check found.
type State string

// The states.
const (
	OK      State = "ok"
	Warning State = "warning"
	Broken  State = "broken"
	Skipped State = "skipped"
)

// Finding is the result of one check.
type Finding struct {
	Check  string `json:"check"`
	State  State  `json:"state"`
	Detail string `json:"detail"`
	Mend   string `json:"mend,omitempty"`
}

// Installation is what to examine.
type Installation struct {
	// Dir is empty for a server on another machine.
	Dir datadir.Dir
	// Trust is for the outside servers.
	Trust certs.Client
	// Server is nil if none is running.
	Server                                    *client.API
	EngineLibrary, Chromium, ClickHouse, NATS string
}

// Examine runs every check.
func (in Installation) Examine(ctx context.Context) (findings []Finding) {
	for _, check := range []struct {
		name  string
		local bool
		run   func(context.Context) Finding
	}{
		{"engine", true, in.engine}, {"port", true, in.port}, {"disk", true, in.disk}, {"browser", true, in.browser},
		{"keys", true, in.keys}, {"stores", false, in.stores}, {"logins", false, in.logins},
	} {
		finding := found(Skipped, "", "run `readback doctor` on the server's machine")
		if !check.local || in.Dir != "" {
			ctx, cancel := context.WithTimeout(ctx, patience)
			finding = check.run(ctx)
			cancel()
		}
		finding.Check = check.name
		findings = append(findings, finding)
	}
	return findings
}

func found(state State, mend, format string, args ...any) Finding {
	return Finding{State: state, Detail: fmt.Sprintf(format, args...), Mend: mend}
}

func (in Installation) browser(ctx context.Context) Finding {
	const mend = "install Chromium and Node.js, or name the browser with --chromium"
	path, err := chromium.Find(in.Chromium)
	if err != nil && in.Chromium == "" {
		return found(Warning, mend+"; only browser and webmcp sources need it", "%v", err)
	} else if err != nil {
		return found(Broken, mend, "%v", err)
	}
	version, err := exec.CommandContext(ctx, path, "--version").Output() //nolint:gosec // the user's own browser
	if err != nil {
		return found(Broken, mend, "%s does not run: %v", path, err)
	}
	return found(OK, "", "%s", strings.TrimSpace(string(version)))
}

const restoreKeys = "restore keys/ from your copy; a new key cannot stand in for the old one"

func (in Installation) keys(context.Context) Finding {
	if !in.Dir.Has(datadir.SigningKey) && !in.Dir.Has(datadir.ContentKey) && !in.Dir.Has(datadir.AdminToken) {
		return found(OK, "", "none yet; the first start makes them")
	}
	var signer *receipts.Signer
	key, err := os.ReadFile(in.Dir.Path(datadir.SigningKey))
	if err == nil {
		signer, err = receipts.LoadSigner(key)
	}
	if err != nil {
		return found(Broken, restoreKeys, "%s: %v", datadir.SigningKey, err)
	}
	if key, err = os.ReadFile(in.Dir.Path(datadir.ContentKey)); err == nil {
		_, err = record.LoadContentKey(key)
	}
	if err != nil {
		return found(Broken, restoreKeys, "%s: %v", datadir.ContentKey, err)
	}
	secrets, _ := fs.Glob(os.DirFS(string(in.Dir)), datadir.Keys+"/*") // the pattern is well formed
	for _, name := range append(secrets, datadir.AdminToken) {
		if info, err := os.Stat(in.Dir.Path(name)); err == nil && info.Mode().Perm()&0o077 != 0 {
			return found(Broken, "chmod go= "+in.Dir.Path(name), "%s is open to other users", name)
		}
	}
	return found(OK, "", "signing key %s", signer.KeyID())
}

func (in Installation) stores(ctx context.Context) Finding {
	if in.Server != nil {
		if _, err := in.Server.Bytes(ctx, http.MethodGet, "/readyz", nil); err != nil {
			return found(Broken, "check the address and the server's log; with --no-verifiers, start a `readback worker`", "%s is not ready: %v", in.Server.URL, err)
		}
		return found(OK, "", "the journal, ClickHouse and a verifier answer at %s", in.Server.URL)
	}
	if err := in.pingClickHouse(ctx); err != nil {
		return found(Broken, "start ClickHouse, or correct --clickhouse", "ClickHouse: %v", err)
	}
	if in.NATS != "" {
		// A refusal is an answer too, and the one that a well set-up server gives a stranger.
		conn, err := in.Trust.DialNATS(in.NATS)
		if conn.Close(); err != nil && !errors.Is(err, nats.ErrAuthorization) {
			return found(Broken, "start NATS, or correct --nats", "NATS: %v", err)
		}
	}
	if !in.Dir.Has("") {
		return found(OK, "", "no server is running; the first start makes %s", in.Dir)
	}
	if err := system.Usable(string(in.Dir)); err != nil {
		return found(Broken, "run as the folder's owner, or name another with --data", "%s: %v", in.Dir, err)
	}
	if in.Dir.Has(datadir.FormatFile) { // Open then writes nothing
		if _, err := datadir.Open(string(in.Dir)); err != nil {
			return found(Broken, "use the Readback that wrote the folder, or name another with --data", "%v", err)
		}
	}
	if err := in.Dir.CheckWhole(); err != nil {
		return found(Broken, "empty the folder, and run `readback restore` again", "%v", err)
	}
	if in.ClickHouse == "" && in.NATS == "" && in.Dir.Has(datadir.AdminToken) {
		const outside = "; for outside servers, give --nats and --clickhouse"
		switch journal := in.Dir.Path(datadir.NATS); {
		case !in.Dir.Has(datadir.ClickHouse):
			return found(Broken, "restore the whole folder with `readback restore`"+outside, "%s is missing", in.Dir.Path(datadir.ClickHouse))
		case !broker.HasStreams(journal) && !in.Dir.Has(datadir.Restored): // a restored folder gets its journal at its first start
			return found(Broken, "if it is gone for good, `readback serve` says how to go on with --new-journal-after"+outside, "the journal is missing from %s", journal)
		}
	}
	return found(OK, "", "no server is running; %s is usable", in.Dir)
}

func (in Installation) pingClickHouse(ctx context.Context) error {
	if in.ClickHouse == "" {
		return nil
	}
	options, err := clickhouse.ParseDSN(in.ClickHouse)
	if err != nil { // its message may quote the password
		return errors.New("the DSN must look like clickhouse://USER:PASSWORD@HOST:9000/DATABASE")
	}
	if options, err = in.Trust.ClickHouse(options); err != nil {
		return err
	}
	options.Auth.Database = "" // it may be yet to be made
	conn, err := clickhouse.Open(options)
	if err != nil {
		return err
	}
	return errors.Join(conn.Ping(ctx), conn.Close())
}

func (in Installation) logins(ctx context.Context) Finding {
	var list rpc.LoginList
	var err error
	switch {
	case in.Server != nil:
		list, err = client.Get[rpc.LoginList](ctx, *in.Server, "/v1/logins")
		if problem, ok := errors.AsType[*readback.Problem](err); ok && problem.Status == http.StatusForbidden {
			return found(Skipped, "", "only an admin's token may list them")
		} else if _, unreachable := errors.AsType[*url.Error](err); unreachable {
			return found(Skipped, "", "the server does not answer")
		} else if err != nil {
			return found(Broken, "check the token, the server's log and its "+datadir.VaultKey, "%v", err)
		}
	case in.NATS != "":
		return found(Skipped, "", "they are kept in NATS; start the server to check them")
	case in.Dir.Has(datadir.VaultKey):
		if list, err = login.List(ctx, secrets.Files(in.Dir)); err != nil {
			return found(Broken, restoreKeys, "%v", err)
		}
	default: // opening the vault would make a key
		sealed, _ := os.ReadDir(in.Dir.Path(datadir.Vault)) // no folder means no logins
		if slices.ContainsFunc(sealed, func(e fs.DirEntry) bool { return e.Name() != "lock" }) {
			return found(Broken, restoreKeys, "the vault has secrets, and %s is missing", datadir.VaultKey)
		}
	}
	var expired, mends []string
	for _, l := range list.Logins {
		if !l.ExpiredAt.IsZero() {
			expired, mends = append(expired, l.Name), append(mends, login.Renewal(l.Name))
		}
	}
	if len(expired) > 0 {
		return found(Broken, strings.Join(mends, "; "), "expired: %s", strings.Join(expired, ", "))
	}
	return found(OK, "", "%d saved, none known to have expired", len(list.Logins))
}
