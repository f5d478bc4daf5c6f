package backup_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"filippo.io/age"
	"github.com/ClickHouse/clickhouse-go/v2"
	natsserver "github.com/nats-io/nats-server/v2/server"
	"pgregory.net/rapid"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/backup"
	"github.com/readback/readback/internal/datadir"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/server"
	"github.com/readback/readback/internal/testkit"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/testkit/servertest"
	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/lineage/store"
	"github.com/readback/readback/receipts/audit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want an error with %q", err, text)
	}
}

// An office is a server whose one contract has evidence too large for a run's record.
type office struct {
	*servertest.Server
	config server.Config
	agent  client.API
}

func newOffice(t *testing.T) *office {
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"id":%q,"padding":%q}`, r.URL.Query().Get("id"), strings.Repeat(" ", 33<<10))
	}))
	t.Cleanup(site.Close)
	o := new(office)
	o.Server = servertest.Start(t, func(c *server.Config) { o.config = *c })
	o.Apply(t, fmt.Appendf(nil, `{name: job, params: {id: string}, settle: 0s, within: 0s,
  sources: {note: {http: {url: "%s/{?id}"}}}, checks: [{name: same, expect: "note.id == params.id"}]}`, site.URL))
	o.agent = o.Token(t, "agent", readback.RoleAgent)
	return o
}

func claimOf(key string) readback.ClaimRequest {
	return readback.ClaimRequest{Opening: readback.Opening{Contract: "job", Key: key, Params: fmt.Appendf(nil, `{"id":%q}`, key)}, Status: readback.StatusDone}
}

func get(t *testing.T, by client.API, path string) []byte {
	t.Helper()
	body, err := by.Bytes(t.Context(), http.MethodGet, path, nil)
	must.OK(t, err)
	return body
}

func take(t *testing.T, config server.Config) []byte {
	t.Helper()
	var file bytes.Buffer
	must.OK(t, server.Backup(t.Context(), config, &file))
	return file.Bytes()
}

func newPlace(t *testing.T) server.Config {
	return server.Config{Data: filepath.Join(t.TempDir(), "data"), ClickHouse: testkit.ClickHouse(t), Log: slog.New(slog.DiscardHandler)}
}

func restore(ctx context.Context, file []byte, at server.Config, terms backup.Target) (backup.Restored, error) {
	r, err := backup.Open(bytes.NewReader(file))
	if err != nil {
		return backup.Restored{}, err
	}
	return server.Restore(ctx, at, terms, r)
}

func startAt(t *testing.T, at server.Config) *servertest.Server {
	return servertest.Start(t, func(c *server.Config) { c.Data, c.ClickHouse, c.NATS = at.Data, at.ClickHouse, at.NATS })
}

func TestBackupUnderLoadHasAllThatWasAcknowledged(t *testing.T) {
	t.Parallel()
	o := newOffice(t)
	var mu sync.Mutex
	var acknowledged []readback.Run
	load, stop := context.WithCancel(t.Context())
	var senders sync.WaitGroup
	defer senders.Wait()
	defer stop()
	busy := make(chan struct{}, 64)
	for sender := range 4 {
		senders.Go(func() {
			for n := 0; n < 60 && load.Err() == nil; n++ {
				// Half of the claims are acknowledged before they are verified.
				run, err := o.agent.Claim(load, claimOf(fmt.Sprint(sender, "-", n)), time.Duration(n%2)*servertest.Patience)
				if err != nil {
					continue
				}
				mu.Lock()
				acknowledged = append(acknowledged, run)
				mu.Unlock()
				select {
				case busy <- struct{}{}:
				default:
				}
			}
		})
	}
	for range 12 {
		select {
		case <-busy:
		case <-time.After(servertest.Patience):
			t.Fatal("no claims are acknowledged")
		}
	}
	key, checkpoint := get(t, o.Admin, "/v1/public-key"), get(t, o.Admin, "/v1/log/checkpoint")
	mu.Lock()
	before := slices.Clone(acknowledged)
	mu.Unlock()
	file := take(t, o.config)
	stop()

	at := newPlace(t)
	restored, err := restore(t.Context(), file, at, backup.Target{Checkpoint: checkpoint})
	must.OK(t, err)
	s := startAt(t, at)
	for _, old := range before {
		run := s.Finished(t, old.ID)
		if run.Position != old.Position || len(run.Receipts) != 1 || len(old.Receipts) > 0 && run.Receipts[0].Digest != old.Receipts[0].Digest {
			t.Errorf("run %s was %+v, and is %+v", old.Key, old.Receipts, run.Receipts)
		}
	}
	list, err := client.Get[rpc.RunList](t.Context(), s.Admin, "/v1/runs?limit=500")
	must.OK(t, err)
	if len(list.Runs) != int(restored.Runs) {
		t.Errorf("%d runs are listed, and %d were restored", len(list.Runs), restored.Runs)
	}
	for _, listed := range list.Runs {
		if run := s.Finished(t, listed.ID); *run.Verdict != readback.Verified || len(get(t, s.Admin, client.RunPath(run.ID, "/evidence/note"))) < 33<<10 {
			t.Errorf("run %s: %s", run.Key, run.Summary)
		}
	}
	found, err := audit.Audit{Key: key, Earlier: checkpoint}.CheckServer(t.Context(), s.Admin)
	must.OK(t, err)
	if found.Receipts != len(list.Runs) {
		t.Errorf("%d runs have %d receipts", len(list.Runs), found.Receipts)
	}
}

// rowsOf digests every column of the tables that the journal does not fill.
func rowsOf(t *testing.T, options *clickhouse.Options) (digests []string) {
	conn, err := clickhouse.Open(options)
	must.OK(t, err)
	defer conn.Close()
	for _, table := range []string{"spans", "evidence FINAL", "edges FINAL", "runs FINAL", "log FINAL", "run_handles FINAL", "run_links FINAL"} {
		var digest string
		must.OK(t, conn.QueryRow(t.Context(), "SELECT concat(toString(count()), ' ', toString(sum(cityHash64(formatRow('RowBinary', *))))) FROM "+table).Scan(&digest))
		digests = append(digests, table+" "+digest)
	}
	return digests
}

func TestBackupsAndTheirRefusals(t *testing.T) {
	t.Parallel()
	o := newOffice(t)
	run, err := o.agent.Claim(t.Context(), claimOf("first"), servertest.Patience)
	must.OK(t, err)
	must.OK(t, servertest.SendToolSpan(o.URL, o.agent.Token, run.TraceID, "pay"))
	_, err = o.Service.Vault.Put(t.Context(), "oauth2/a", []byte("refresh\xff"), 0)
	must.OK(t, err)
	must.OK(t, errors.Join(o.Dir.Write("secrets/PAY", []byte("key")), o.Dir.Write("serve.log", make([]byte, 5<<20))))
	must.OK(t, o.Service.Ledger.Sync(t.Context()))
	rows, file := rowsOf(t, o.config.ClickHouse), take(t, o.config)
	_, err = o.agent.Claim(t.Context(), claimOf("second"), servertest.Patience)
	must.OK(t, err)
	later := get(t, o.Admin, "/v1/log/checkpoint")

	t.Run("no token opens the door", func(t *testing.T) {
		var door backup.Door
		text, err := os.ReadFile(o.Dir.Path(datadir.BackupDoor))
		must.OK(t, errors.Join(err, wire.Unmarshal(text, &door)))
		_, err = client.API{URL: "http://" + door.Address, Token: o.AdminToken}.Bytes(t.Context(), http.MethodPost, "/", nil)
		wantError(t, err, "403")
	})

	t.Run("keys that do not fit", func(t *testing.T) {
		key, err := os.ReadFile(o.Dir.Path(datadir.SigningKey))
		must.OK(t, errors.Join(err, o.Dir.Write(datadir.SigningKey, nil)))
		folder := t.TempDir()
		_, err = backup.Output{}.Save(filepath.Join(folder, "b"), func(w io.Writer) error { return server.Backup(t.Context(), o.config, w) })
		wantError(t, err, "could not be restored: keys/signing.pem")
		if left, _ := os.ReadDir(folder); len(left) > 0 {
			t.Errorf("a failed backup left %v", left)
		}
		must.OK(t, o.Dir.Write(datadir.SigningKey, key))
	})

	t.Run("any damage is found", func(t *testing.T) {
		var whole bytes.Buffer
		read := func(file []byte, out io.Writer) error {
			r, err := backup.Open(bytes.NewReader(file))
			if err != nil {
				return err
			}
			return backup.Rewrite(out, r, func(path string) string { return path })
		}
		must.OK(t, read(file, &whole))
		rapid.Check(t, func(t *rapid.T) {
			at := rapid.IntRange(0, len(file)-1).Draw(t, "at")
			if rapid.Bool().Draw(t, "from the end") {
				at = len(file) - 1 - at
			}
			if read(file[:at], io.Discard) == nil {
				t.Fatal("a short file is accepted")
			}
			altered := slices.Clone(file)
			altered[at] ^= rapid.ByteRange(1, 255).Draw(t, "bits")
			// A few bits of zstd's framing say nothing about the content.
			var got bytes.Buffer
			if read(altered, &got) == nil && !bytes.Equal(got.Bytes(), whole.Bytes()) {
				t.Fatal("an altered file is accepted")
			}
		})
		if read(slices.Concat(file, file), io.Discard) == nil {
			t.Error("a file with more after its end is accepted")
		}
	})

	t.Run("encrypted", func(t *testing.T) {
		identity, err := age.GenerateX25519Identity()
		must.OK(t, err)
		path := filepath.Join(t.TempDir(), "b")
		save := func() error {
			_, err := backup.Output{Recipients: []age.Recipient{identity.Recipient()}}.Save(path, func(w io.Writer) error {
				_, err := w.Write(file)
				return err
			})
			return err
		}
		must.OK(t, save())
		wantError(t, save(), "already there")
		sealed, err := os.ReadFile(path)
		must.OK(t, err)
		_, err = backup.Decrypt(bytes.NewReader(sealed), nil)
		wantError(t, err, "is encrypted")
		_, err = backup.Decrypt(bytes.NewReader(file), []age.Identity{identity})
		wantError(t, err, "not encrypted")
		wrong, err := age.NewScryptIdentity("wrong")
		must.OK(t, err)
		_, err = backup.Decrypt(bytes.NewReader(sealed), []age.Identity{wrong})
		wantError(t, err, "does not open the backup")
		path = filepath.Join(t.TempDir(), "nowhere", "b")
		wantError(t, save(), "nowhere: no such file")
		plain, err := backup.Decrypt(bytes.NewReader(sealed), []age.Identity{identity})
		must.OK(t, err)
		if got, err := io.ReadAll(plain); err != nil || !bytes.Equal(got, file) {
			t.Errorf("decrypting gives other bytes: %v", err)
		}
	})

	// Each refusal must leave the place fit for the next attempt, and for the restore that works.
	at := newPlace(t)
	t.Run("refusals leave nothing", func(t *testing.T) {
		rewritten := func(edit func(*backup.Manifest), from, to string) []byte {
			r, err := backup.Open(bytes.NewReader(file))
			must.OK(t, err)
			edit(&r.Manifest)
			var out bytes.Buffer
			must.OK(t, backup.Rewrite(&out, r, func(path string) string {
				if from != "" && strings.HasPrefix(path, from) {
					return to
				}
				return path
			}))
			return out.Bytes()
		}
		same := func(*backup.Manifest) {}
		for _, c := range []struct {
			file, checkpoint []byte
			want             string
		}{
			{[]byte("name: job\n"), nil, "not a Readback backup"},
			{file[:len(file)-2], nil, "cut short"},
			{rewritten(func(m *backup.Manifest) { m.Format++ }, "", ""), nil, "newer Readback"},
			{rewritten(func(m *backup.Manifest) { m.Schema++ }, "", ""), nil, "newer Readback"},
			{rewritten(same, "files/admin.token", "files/../climbed"), nil, "not a plain file inside"},
			{rewritten(same, "files/admin.token", "files/clickhouse/users.xml"), nil, "may not write there"},
			{rewritten(same, "tables/log/", ""), nil, "0 of 1 leaves"},
			{file, later, "would fork the log"},
		} {
			_, err := restore(t.Context(), c.file, at, backup.Target{Checkpoint: c.checkpoint})
			wantError(t, err, c.want)
			if left, _ := os.ReadDir(filepath.Dir(at.Data)); len(left) > 0 {
				t.Fatalf("%q left %v", c.want, left)
			}
		}
		_, err := restore(t.Context(), file, o.config, backup.Target{})
		wantError(t, err, "is not empty")
		_, err = restore(t.Context(), file, server.Config{Data: at.Data, ClickHouse: o.config.ClickHouse}, backup.Target{})
		wantError(t, err, "database is not empty")
	})

	t.Run("onto an outside NATS, with tokens revoked", func(t *testing.T) {
		restored, err := restore(t.Context(), file, at, backup.Target{RevokeTokens: true})
		must.OK(t, err)
		if restored.Runs != 1 || len(restored.Tokens) != 0 || !slices.Equal(restored.LeftOut, []string{"serve.log"}) {
			t.Errorf("restored %+v", restored)
		}
		if got := rowsOf(t, at.ClickHouse); !slices.Equal(got, rows) {
			t.Errorf("the tables had %v, and have %v", rows, got)
		}
		at.NATS = startNATS(t, at.Data)
		s := startAt(t, at)
		secret, _, err := s.Service.Vault.Get(t.Context(), "oauth2/a")
		own, ownErr := os.ReadFile(s.Dir.Path("secrets/PAY"))
		if must.OK(t, errors.Join(err, ownErr)); string(secret) != "refresh\xff" || string(own) != "key" {
			t.Errorf("the secrets are %q and %q", secret, own)
		}
		for _, token := range []string{o.agent.Token, o.AdminToken} {
			_, err = client.API{URL: s.URL, Token: token}.Run(t.Context(), run.ID, 0)
			wantError(t, err, "revoked")
		}
		s.Close()
		wantError(t, server.Backup(t.Context(), server.Config{Data: at.Data, ClickHouse: at.ClickHouse}, io.Discard), "give the --nats")
		r, err := backup.Open(bytes.NewReader(take(t, at)))
		must.OK(t, err)
		var paths []string
		must.OK(t, backup.Rewrite(io.Discard, r, func(path string) string { paths = append(paths, path); return path }))
		if !slices.Contains(paths, "vault/0.json") {
			t.Errorf("a backup of outside stores has only %v", paths)
		}
	})

	t.Run("an erasure spoils a snapshot", func(t *testing.T) {
		db, err := store.OpenUnchanged(t.Context(), o.config.ClickHouse)
		must.OK(t, err)
		defer db.Close()
		calls := 0
		_, err = db.Snapshot(t.Context(), func(ctx context.Context) error {
			if calls++; calls != 3 {
				return nil
			}
			_, err := o.Admin.Bytes(ctx, http.MethodDelete, client.RunPath(run.ID, "/content"), nil)
			return errors.Join(err, o.Service.Ledger.Sync(ctx))
		})
		if !errors.Is(err, record.ErrErasing) {
			t.Errorf("got %v", err)
		}
	})
}

// A run is finished at each reading of the journal. Its evidence must be in the snapshot, and no row of a later run.
func TestSnapshotEndsWithTheJournalsCopy(t *testing.T) {
	t.Parallel()
	o := newOffice(t)
	db, err := store.OpenUnchanged(t.Context(), o.config.ClickHouse)
	must.OK(t, err)
	defer db.Close()
	claimed := 0
	snapshot, err := db.Snapshot(t.Context(), func(ctx context.Context) error {
		claimed++
		_, err := o.agent.Claim(ctx, claimOf(fmt.Sprint(claimed)), servertest.Patience)
		return errors.Join(err, o.Service.Ledger.Sync(ctx))
	})
	must.OK(t, err)
	defer snapshot.Close()
	_, err = o.agent.Claim(t.Context(), claimOf("after"), servertest.Patience)
	must.OK(t, errors.Join(err, o.Service.Ledger.Sync(t.Context())))
	var mu sync.Mutex
	rows := map[string]uint64{}
	must.OK(t, snapshot.Each(t.Context(), func(table string, block []byte) error {
		mu.Lock()
		defer mu.Unlock()
		n, err := store.BlockRows(block)
		rows[table] += n
		return err
	}))
	if all := uint64(claimed); rows["evidence"] != all || rows["runs"] >= all || rows["log"] >= all || rows["run_handles"] == 0 {
		t.Errorf("after %d runs the snapshot has %v", claimed, rows)
	}
}

func TestARestoredCopyStaysApartFromItsOriginal(t *testing.T) {
	t.Parallel()
	original := newPlace(t)
	original.NATS = startNATS(t, original.Data)
	live := startAt(t, original)
	_, err := live.Service.Vault.Put(t.Context(), "oauth2/a", []byte("refresh"), 0)
	must.OK(t, err)
	at := newPlace(t)
	_, err = restore(t.Context(), take(t, original), at, backup.Target{})
	must.OK(t, errors.Join(err, live.Service.Vault.Delete(t.Context(), "oauth2/a")))

	_, err = server.SharedNATSConfig(filepath.Join(at.Data, datadir.Keys))
	must.OK(t, err)
	refused := func(data string, store *clickhouse.Options, nats, want string) {
		t.Helper()
		s, err := server.Start(t.Context(), server.Config{
			Data: data, Keys: filepath.Join(at.Data, datadir.Keys), ClickHouse: store, NATS: nats, Listen: "127.0.0.1:0", Log: at.Log,
		})
		if wantError(t, err, want); err == nil {
			s.Close()
		}
	}
	refused(at.Data, at.ClickHouse, original.NATS, "came from a backup")
	refused(t.TempDir(), at.ClickHouse, original.NATS, "came from a backup")
	refused(at.Data, original.ClickHouse, original.NATS, "restored together with another ClickHouse")
	refused(at.Data, nil, original.NATS, "restored together with another ClickHouse")
	if names, err := live.Service.Vault.Names(t.Context(), ""); err != nil || len(names) > 0 {
		t.Errorf("the live vault has %v: %v", names, err)
	}
	live.Close()
	refused(at.Data, at.ClickHouse, original.NATS, "came from a backup")

	// This start is refused only at its end.
	stranger := t.TempDir()
	password, err := os.ReadFile(datadir.Dir(at.Data).Path(datadir.NATSPassword))
	must.OK(t, errors.Join(err, datadir.Dir(stranger).Write(datadir.NATSPassword, password)))
	refused(at.Data, at.ClickHouse, startNATS(t, stranger), "another key's word")

	at.NATS = startNATS(t, at.Data)
	s := startAt(t, at)
	if secret, _, err := s.Service.Vault.Get(t.Context(), "oauth2/a"); string(secret) != "refresh" {
		t.Errorf("after the refused starts the login is %q: %v", secret, err)
	}
	if s.Dir.Has(datadir.Restored) || s.Dir.Has(datadir.Vault) {
		t.Error("the restore is not finished")
	}
	refused(original.Data, original.ClickHouse, at.NATS, "came from a backup")
}

func startNATS(t *testing.T, data string) (url string) {
	config, err := server.NATSConfig(data)
	options := new(natsserver.Options)
	must.OK(t, errors.Join(err, options.ProcessConfigString(config)))
	options.Host, options.Port, options.StoreDir, options.NoSigs = "127.0.0.1", natsserver.RANDOM_PORT, t.TempDir(), true
	ns, err := natsserver.NewServer(options)
	must.OK(t, err)
	ns.Start()
	t.Cleanup(func() { ns.Shutdown(); ns.WaitForShutdown() })
	if !ns.ReadyForConnections(servertest.Patience) {
		t.Fatal("NATS did not start")
	}
	return ns.ClientURL()
}

func TestNoServerStartsOnAnUnfinishedRestore(t *testing.T) {
	t.Parallel()
	at, stopped := newPlace(t), errors.New("stopped")
	err := datadir.Fill(t.Context(), at.Data, func(dir datadir.Dir) error {
		wantError(t, dir.CheckWhole(), "did not finish")
		return store.Fill(t.Context(), at.ClickHouse, 1, func(*store.Filling) error {
			_, err := store.Open(t.Context(), at.ClickHouse)
			wantError(t, err, "did not finish")
			return stopped
		})
	})
	if !errors.Is(err, stopped) {
		t.Errorf("got %v", err)
	}
}
