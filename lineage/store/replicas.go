package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
	"github.com/jackc/puddle/v2"
)

// replicaPatience is how long a replica has to answer, or to catch up, before the next is tried.
var replicaPatience = 5 * time.Second

const (
	// quorumPatience is shorter than any caller's own limit on an insert.
	quorumPatience = 20 * time.Second
	defaultLanes   = 10
)

var (
	errLaneClosed = errors.New("the connection to the replica has ended")
	errOtherData  = errors.New("it is not a replica of the same tables")

	plainEngine = regexp.MustCompile(`(ENGINE\s*=\s*)(\w*MergeTree)\b`)
	word        = regexp.MustCompile(`\w+`)
)

// replicas makes a replicated database behave as one server does: a write returns once a majority has it, and a read
// sees every write that returned before it.
//
// The reads do not rest on select_sequential_consistency. That needs one insert at a time in each table, and asks only
// whether a replica has the newest part, which one that lags does as soon as it takes an insert itself. Instead, each
// read follows a SYSTEM SYNC REPLICA of its tables on the same connection.
type replicas struct {
	connect connector
	options clickhouse.Options
	engine  string
	lanes   *puddle.Pool[*lane]
	// current indexes the host in use. Staying with one spares most reads any wait.
	current atomic.Int64
	// path is where Keeper has the version table, which names both the database and the shard. It is nil until that exists.
	path atomic.Pointer[string]
}

// A lane is a single TCP connection, so all its statements reach one replica, even through a load balancer.
type lane struct {
	driver.Conn
	host     int64
	used     bool
	admitted bool
}

func openReplicas(ctx context.Context, connect connector, options clickhouse.Options, engine string, server driver.Conn) (*replicas, error) {
	options.Settings = maps.Clone(options.Settings)
	maps.Copy(options.Settings, clickhouse.Settings{
		"insert_quorum": "auto", "insert_quorum_parallel": 1, "insert_quorum_timeout": quorumPatience.Milliseconds(),
		// The tables' keys make a repeat harmless, and a repeat that is not skipped earns a quorum of its own.
		"insert_deduplicate": 0,
		// See mutate.
		"allow_nondeterministic_mutations": 1,
		// A replica that is down gets the schema when it returns.
		"distributed_ddl_output_mode": "none_only_active",
	})
	// Where this setting exists, it overrules insert_deduplicate.
	var newer uint64
	if err := server.QueryRow(ctx, "SELECT count() FROM system.settings WHERE name = 'deduplicate_insert'").Scan(&newer); err != nil {
		return nil, err
	}
	if newer > 0 {
		options.Settings["deduplicate_insert"] = "disable"
	}
	r := &replicas{connect: connect, options: options, engine: engine}
	var err error
	r.lanes, err = puddle.NewPool(&puddle.Config[*lane]{
		Constructor: func(context.Context) (*lane, error) { return r.newLane(r.current.Load()) },
		Destructor:  func(l *lane) { _ = l.Close() },
		MaxSize:     int32(cmp.Or(options.MaxOpenConns, defaultLanes)),
	})
	return r, err
}

func (r *replicas) newLane(host int64) (*lane, error) {
	options := r.options
	options.Addr, options.MaxOpenConns, options.MaxIdleConns = []string{options.Addr[host]}, 1, 1
	options.DialTimeout = cmp.Or(options.DialTimeout, replicaPatience)
	var dialled atomic.Bool
	options.DialStrategy = func(ctx context.Context, id int, o *clickhouse.Options, dial clickhouse.Dial) (clickhouse.DialResult, error) {
		if dialled.Swap(true) {
			return clickhouse.DialResult{}, errLaneClosed
		}
		return clickhouse.DefaultDialStrategy(ctx, id, o, dial)
	}
	conn, err := r.connect(&options)
	return &lane{Conn: conn, host: host}, err
}

// settle learns which tables these are, once they exist, and refuses a host that has others. One that is down is
// checked when it is first used.
func (r *replicas) settle(ctx context.Context) error {
	var path string
	release, _, err := r.on(ctx, []string{versionTable}, func(l *lane) (err error) {
		path, err = l.keeperPath(ctx)
		return err
	})
	if err != nil {
		return err
	}
	release()
	if path == "" {
		return errors.New("its tables are missing from system.replicas")
	}
	r.path.Store(&path)
	if err := r.syncFetches(ctx); err != nil {
		return err
	}
	for host, address := range r.options.Addr {
		l, err := r.newLane(int64(host))
		if err != nil {
			return err
		}
		err = r.ready(ctx, l, nil)
		_ = l.Close()
		if errors.Is(err, errOtherData) {
			return fmt.Errorf("%s: %w. Name only hosts of one shard of one Replicated database", address, err)
		}
	}
	return nil
}

// syncFetches has every table sync the parts that it fetches, as those count towards a quorum. ClickHouse Cloud fetches none.
func (r *replicas) syncFetches(ctx context.Context) error {
	const setting = "min_compressed_bytes_to_fsync_after_fetch"
	if r.engine != replicatedDatabase {
		return nil
	}
	tables, err := collect(ctx, r, column[string],
		"SELECT name FROM system.tables WHERE database = currentDatabase() AND has(?, name) AND position(engine_full, ?) = 0", tableNames(), setting)
	for i := 0; i < len(tables) && err == nil; i++ {
		err = r.Exec(ctx, "ALTER TABLE "+tables[i]+" MODIFY SETTING "+setting+" = 1, min_rows_to_fsync_after_merge = 1")
	}
	if err != nil {
		return fmt.Errorf("setting %s: %w", setting, err)
	}
	return nil
}

func (l *lane) keeperPath(ctx context.Context) (path string, err error) {
	err = l.QueryRow(ctx, "SELECT any(zookeeper_path) FROM system.replicas WHERE database = currentDatabase() AND table = ?", versionTable).Scan(&path)
	return path, err
}

// ready returns once the lane's replica has all that the tables held when it was called.
func (r *replicas) ready(caller context.Context, l *lane, tables []string) error {
	// The caller's context may carry settings, parameters and tables that are meant for its own statement.
	ctx, cancel := context.WithTimeout(context.Background(), replicaPatience)
	defer cancel()
	defer context.AfterFunc(caller, cancel)()
	// The server waits longer than we do, so that its giving up can never be taken for having caught up.
	ctx = clickhouse.Context(ctx, clickhouse.WithSettings(clickhouse.Settings{"receive_timeout": 2 * int(replicaPatience.Seconds())}))
	if !l.admitted {
		if err := r.admit(ctx, l); err != nil {
			return err
		}
	}
	for _, table := range tables {
		if err := l.Exec(ctx, "SYSTEM SYNC REPLICA "+table+" LIGHTWEIGHT"); err != nil {
			return fmt.Errorf("catching up on %s: %w", table, err)
		}
	}
	return nil
}

// admit brings a replica's schema up to date, and checks that it belongs with the others.
func (r *replicas) admit(ctx context.Context, l *lane) error {
	var engine string
	if err := l.QueryRow(ctx, "SELECT any(engine) FROM system.databases WHERE name = currentDatabase()").Scan(&engine); err != nil {
		return err
	}
	if engine != r.engine {
		return fmt.Errorf("%w: its database's engine is %s", errOtherData, engine)
	}
	if engine == replicatedDatabase {
		if err := l.Exec(ctx, "SYSTEM SYNC DATABASE REPLICA "+quoteName(r.options.Auth.Database)); err != nil {
			return fmt.Errorf("catching up on the schema: %w", err)
		}
	}
	want := r.path.Load()
	if want == nil {
		return nil
	}
	path, err := l.keeperPath(ctx)
	if err == nil && path != *want {
		err = fmt.Errorf("%w: its path in Keeper is %q, and theirs is %q", errOtherData, path, *want)
	}
	l.admitted = err == nil
	return err
}

// on runs a statement on a replica that has caught up on the tables, trying each host once.
// The lane stays taken until release is called.
func (r *replicas) on(ctx context.Context, tables []string, statement func(*lane) error) (release func(), host int64, _ error) {
	var failures []error
	for len(failures) < len(r.options.Addr) {
		taken, err := r.lanes.Acquire(ctx)
		if err != nil {
			return nil, 0, err
		}
		l := taken.Value()
		if l.host != r.current.Load() {
			taken.Destroy()
			continue
		}
		reused := l.used
		l.used = true
		if err = r.ready(ctx, l, tables); err == nil {
			if err = statement(l); err == nil {
				return sync.OnceFunc(taken.Release), l.host, nil
			}
			// Only a statement that was never sent is tried again.
			if !errors.Is(err, errLaneClosed) {
				taken.Destroy()
				return nil, 0, err
			}
		}
		taken.Destroy()
		if ctx.Err() != nil {
			return nil, 0, errors.Join(append(failures, ctx.Err())...)
		}
		if !reused || !errors.Is(err, errLaneClosed) {
			failures = append(failures, fmt.Errorf("replica %s: %w", r.options.Addr[l.host], err))
			r.leave(l.host)
		}
	}
	return nil, 0, errors.Join(failures...)
}

// leave moves on from a host, unless another caller already has.
func (r *replicas) leave(host int64) {
	r.current.CompareAndSwap(host, (host+1)%int64(len(r.options.Addr)))
}

// once is on, for a statement that is over when it returns.
func (r *replicas) once(ctx context.Context, tables []string, statement func(*lane) error) error {
	release, _, err := r.on(ctx, tables, statement)
	if err == nil {
		release()
	}
	return err
}

// tablesIn may name too many, as a column can share a table's name, but never too few.
func tablesIn(query string) []string {
	words := word.FindAllString(query, -1)
	return slices.DeleteFunc(slices.Clone(tableNames()), func(name string) bool { return !slices.Contains(words, name) })
}

// withReplicatedEngine needs no path or replica name, as a Replicated database supplies them.
func withReplicatedEngine(statement string) string {
	return plainEngine.ReplaceAllString(statement, "${1}Replicated$2")
}

func (r *replicas) Exec(ctx context.Context, query string, args ...any) error {
	tables := tablesIn(query)
	switch {
	case strings.Contains(query, "CREATE "), strings.Contains(query, "RENAME TABLE "):
		query, tables = withReplicatedEngine(query), nil
	case strings.HasPrefix(query, "ALTER ") && strings.Contains(query, "SELECT "):
		return r.mutate(ctx, tables, query, args)
	}
	return r.once(ctx, tables, func(l *lane) error { return l.Exec(ctx, query, args...) })
}

// mutate runs a mutation that has subqueries. Each replica answers those from its own rows, and one that lags would
// keep what it should delete. An empty mutation ends only when every replica has all earlier parts, so those go first.
func (r *replicas) mutate(ctx context.Context, tables []string, query string, args []any) error {
	return r.once(ctx, tables, func(l *lane) error {
		// Without this, each attempt would leave mutations queued for the replica that is down.
		var down uint64
		err := l.QueryRow(ctx, "SELECT count() FROM system.replicas WHERE database = currentDatabase() AND table = ? AND active_replicas < total_replicas",
			versionTable).Scan(&down)
		if err != nil {
			return err
		}
		if down > 0 && r.engine == replicatedDatabase {
			return errors.New("a replica is down, and would keep its copy. Bring it back, or remove it with SYSTEM DROP REPLICA")
		}
		for _, table := range tables {
			if err := l.Exec(ctx, "ALTER TABLE "+table+" DELETE WHERE 0 SETTINGS mutations_sync = 2"); err != nil {
				return err
			}
		}
		return l.Exec(ctx, query, args...)
	})
}

func (r *replicas) Select(ctx context.Context, dest any, query string, args ...any) error {
	return r.once(ctx, tablesIn(query), func(l *lane) error { return l.Select(ctx, dest, query, args...) })
}

func (r *replicas) Query(ctx context.Context, query string, args ...any) (driver.Rows, error) {
	var rows laneRows
	var err error
	rows.release, _, err = r.on(ctx, tablesIn(query), func(l *lane) (err error) {
		rows.Rows, err = l.Query(ctx, query, args...)
		return err
	})
	if err != nil {
		return nil, err
	}
	return rows, nil
}

func (r *replicas) QueryRow(ctx context.Context, query string, args ...any) driver.Row {
	var row laneRow
	row.release, _, row.err = r.on(ctx, tablesIn(query), func(l *lane) error {
		row.row = l.QueryRow(ctx, query, args...)
		return row.row.Err()
	})
	return row
}

// PrepareBatch syncs the idle version table first, which costs little and finds a replica that hangs or has lost Keeper.
func (r *replicas) PrepareBatch(ctx context.Context, query string, options ...driver.PrepareBatchOption) (driver.Batch, error) {
	var batch driver.Batch
	release, host, err := r.on(ctx, []string{versionTable}, func(l *lane) (err error) {
		batch, err = l.PrepareBatch(ctx, query, options...)
		return err
	})
	if err != nil {
		return nil, err
	}
	return laneBatch{Batch: batch, release: release, failed: func() {
		if !errors.Is(ctx.Err(), context.Canceled) {
			r.leave(host) // it may be cut off from the other replicas
		}
	}}, nil
}

func (r *replicas) Ping(ctx context.Context) error {
	return r.once(ctx, []string{versionTable}, func(*lane) error { return nil })
}

func (r *replicas) Close() error {
	r.lanes.Close()
	return nil
}

// The store uses none of these.

func (*replicas) Contributors() []string { return nil }
func (*replicas) Stats() driver.Stats    { return driver.Stats{} }

func (*replicas) ServerVersion() (*driver.ServerVersion, error) { return nil, errors.ErrUnsupported }

func (*replicas) AsyncInsert(context.Context, string, bool, ...any) error {
	return errors.ErrUnsupported
}

func (*replicas) InsertFormat(context.Context, string, string, io.Reader) error {
	return errors.ErrUnsupported
}

func (*replicas) QueryFormat(context.Context, string, string, ...any) (io.ReadCloser, error) {
	return nil, errors.ErrUnsupported
}

type laneRows struct {
	driver.Rows
	release func()
}

func (r laneRows) Close() error {
	defer r.release()
	return r.Rows.Close()
}

type laneRow struct {
	row     driver.Row
	release func()
	err     error
}

func (r laneRow) Err() error { return r.err }

func (r laneRow) Scan(dest ...any) error {
	if r.err != nil {
		return r.err
	}
	defer r.release()
	return r.row.Scan(dest...)
}

func (r laneRow) ScanStruct(dest any) error {
	if r.err != nil {
		return r.err
	}
	defer r.release()
	return r.row.ScanStruct(dest)
}

type laneBatch struct {
	driver.Batch
	release, failed func()
}

func (b laneBatch) Send() error {
	defer b.release()
	err := b.Batch.Send()
	if err != nil {
		b.failed()
	}
	return err
}

func (b laneBatch) Abort() error {
	defer b.release()
	return b.Batch.Abort()
}

func (b laneBatch) Close() error {
	defer b.release()
	return b.Batch.Close()
}
