package store_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/readback/readback/internal/testkit"
	"github.com/readback/readback/lineage/store"
)

// standIn plays a Replicated database with the hosts a, b and c, as the embedded engine cannot be a replica. Each host
// is a real database. They share as little as ClickHouse's documentation allows: rows reach another host only for a
// quorum, SYSTEM SYNC REPLICA or a synchronous mutation, and only in tables whose engine is a replicated one.
type standIn struct {
	options *clickhouse.Options
	admin   driver.Conn

	mu         sync.Mutex
	down       map[string]bool
	stuck      map[string]bool // up, but unable to fetch
	shard      map[string]string
	replicated map[string]bool
	sockets    []net.Conn
	afterSync  func()
}

var hosts = []string{"a", "b", "c"}

func newStandIn(t *testing.T) *standIn {
	t.Helper()
	s := &standIn{options: testkit.ClickHouse(t), down: map[string]bool{}, stuck: map[string]bool{}, shard: map[string]string{}, replicated: map[string]bool{}}
	s.admin = adminOf(t, s.options)
	for _, host := range hosts {
		execAll(t, s.admin, "CREATE DATABASE "+s.database(host))
	}
	return s
}

func (s *standIn) database(host string) string { return s.options.Auth.Database + "_" + host }

func (s *standIn) set(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

func (s *standIn) open(t *testing.T, addresses ...string) (*store.Store, error) {
	t.Helper()
	options := *s.options
	options.Addr = addresses
	db, err := store.OpenWith(t.Context(), s.connect, &options)
	if err == nil {
		t.Cleanup(func() { _ = db.Close() })
	}
	return db, err
}

func (s *standIn) connect(options *clickhouse.Options) (driver.Conn, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	host := options.Addr[max(0, slices.IndexFunc(options.Addr, func(host string) bool { return !s.down[host] }))]
	mapped := *options
	mapped.Auth.Database = s.database(host)
	mapped.DialContext = func(ctx context.Context, address string) (net.Conn, error) {
		socket, err := options.DialContext(ctx, address)
		if err == nil {
			s.sockets = append(s.sockets, socket) // every statement holds the lock
		}
		return socket, err
	}
	conn, err := clickhouse.Open(&mapped)
	return &standInConn{Conn: conn, standIn: s, host: host, settings: options.Settings}, err
}

// fetch gives a host what the others have of a table.
func (s *standIn) fetch(ctx context.Context, table, host string, from ...string) error {
	for _, other := range from {
		if other == host || s.down[other] {
			continue
		}
		here, there := s.database(host)+"."+table, s.database(other)+"."+table
		if err := s.admin.Exec(ctx, fmt.Sprintf("INSERT INTO %s SELECT * FROM %s EXCEPT SELECT * FROM %[1]s", here, there)); err != nil {
			return err
		}
	}
	return nil
}

type standInConn struct {
	driver.Conn
	*standIn
	host     string
	settings clickhouse.Settings
}

var errHostDown = errors.New("the host is down")

func (c *standInConn) Exec(ctx context.Context, query string, args ...any) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.down[c.host] {
		return errHostDown
	}
	if err := c.Ping(ctx); err != nil {
		return err
	}
	after := func(prefix string) string {
		_, rest, _ := strings.Cut(query, prefix)
		return strings.Fields(rest)[0]
	}
	switch {
	case strings.HasPrefix(query, "SYSTEM SYNC DATABASE REPLICA"):
		return nil
	case strings.HasPrefix(query, "SYSTEM SYNC REPLICA"):
		table := after("REPLICA")
		if !c.replicated[table] || c.stuck[c.host] {
			return errors.New("the table is not replicated, or the time is up")
		}
		if c.afterSync != nil {
			defer c.afterSync()
		}
		return c.fetch(ctx, table, c.host, hosts...)
	case strings.Contains(query, "CREATE TABLE"):
		c.replicated[after("EXISTS")] = strings.Contains(query, "ENGINE = Replicated")
		return c.everywhere(ctx, strings.Replace(query, "ENGINE = Replicated", "ENGINE = ", 1))
	case strings.Contains(query, "RENAME TABLE"):
		c.replicated[strings.TrimSuffix(after(" TO "), ";")] = c.replicated[after("IF EXISTS")]
		return c.everywhere(ctx, query)
	case strings.Contains(query, " VIEW "), strings.Contains(query, "TRUNCATE TABLE"), strings.Contains(query, "MODIFY SETTING"):
		return c.everywhere(ctx, query)
	case strings.HasPrefix(query, "ALTER TABLE"):
		if strings.Contains(query, "SELECT") && c.settings["allow_nondeterministic_mutations"] != 1 {
			return errors.New("a mutation with a subquery is nondeterministic")
		}
		for _, host := range hosts {
			if err := c.fetch(ctx, after("TABLE"), host, hosts...); err != nil {
				return err
			}
		}
		return c.everywhere(ctx, query)
	}
	if err := c.Conn.Exec(ctx, query, args...); err != nil {
		return err
	}
	return c.reachQuorum(ctx, after("INSERT INTO"))
}

// everywhere has each host run a statement on its own rows.
func (c *standInConn) everywhere(ctx context.Context, query string) error {
	for _, host := range hosts {
		options := *c.options
		options.Auth.Database = c.database(host)
		conn, err := clickhouse.Open(&options)
		if err != nil {
			return err
		}
		if err := errors.Join(conn.Exec(ctx, query), conn.Close()); err != nil {
			return err
		}
	}
	return nil
}

func (c *standInConn) reachQuorum(ctx context.Context, table string) error {
	if c.settings["insert_quorum"] != "auto" || !c.replicated[table] {
		return nil
	}
	for _, host := range hosts {
		if host != c.host && !c.down[host] && !c.stuck[host] {
			return c.fetch(ctx, table, host, c.host)
		}
	}
	return errors.New("too few live replicas")
}

func (c *standInConn) QueryRow(ctx context.Context, query string, args ...any) driver.Row {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case strings.Contains(query, "system.databases"):
		return c.Conn.QueryRow(ctx, "SELECT 'Replicated'")
	case strings.Contains(query, "zookeeper_path"):
		return c.Conn.QueryRow(ctx, "SELECT ?", "/tables/migrations/"+c.shard[c.host])
	case strings.Contains(query, "active_replicas"):
		return c.Conn.QueryRow(ctx, "SELECT toUInt64(?)", slices.ContainsFunc(hosts, func(host string) bool { return c.down[host] }))
	}
	return c.Conn.QueryRow(ctx, query, args...)
}

func (c *standInConn) Query(ctx context.Context, query string, args ...any) (driver.Rows, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.Conn.Query(ctx, query, args...)
}

func (c *standInConn) PrepareBatch(ctx context.Context, query string, options ...driver.PrepareBatchOption) (driver.Batch, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	batch, err := c.Conn.PrepareBatch(ctx, query, options...)
	return standInBatch{batch, func() error {
		c.mu.Lock()
		defer c.mu.Unlock()
		return c.reachQuorum(ctx, strings.Fields(query)[2])
	}}, err
}

type standInBatch struct {
	driver.Batch
	reachQuorum func() error
}

func (b standInBatch) Send() error {
	if err := b.Batch.Send(); err != nil {
		return err
	}
	return b.reachQuorum()
}

// adminOf connects without naming the database, which may not exist yet.
func adminOf(t *testing.T, options *clickhouse.Options) driver.Conn {
	t.Helper()
	unnamed := *options
	unnamed.Auth.Database = ""
	conn, err := clickhouse.Open(&unnamed)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func execAll(t *testing.T, conn driver.Conn, statements ...string) {
	t.Helper()
	for _, statement := range statements {
		if err := conn.Exec(t.Context(), statement); err != nil {
			t.Fatalf("%s: %v", statement, err)
		}
	}
}
