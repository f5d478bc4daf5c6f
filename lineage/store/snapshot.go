package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
	"golang.org/x/sync/errgroup"

	"github.com/readback/readback/internal/record"
)

// snapshotConns lets a query of every table stay open at once.
const snapshotConns = 64

// direct are the tables that are written without the journal. Any other is taken to be projected from it.
var direct = []string{"evidence", "spans_v1", "spans", "edges_v1", "edges", "rejections", "token_uses"}

// Snapshot is every table as it was at about one moment. ClickHouse fixes a query's parts when the query begins,
// so a snapshot is one open query for each table, and holds up no insert, merge or erasure.
type Snapshot struct {
	// Schema is the version of the tables.
	Schema int64
	// Rows counts replaced rows too.
	Rows uint64

	cancel context.CancelFunc
	tables map[string]driver.Rows
}

type tableInfo struct {
	name, columns string
	rows          uint64
}

// dataTables lists the tables that hold records, with the columns that an insert names. Inserting spans fills their index, and a writer makes its filters again.
func (s *Store) dataTables(ctx context.Context) ([]tableInfo, error) {
	return collect(ctx, s.conn, func(rows driver.Rows) (t tableInfo, err error) {
		var columns []string
		err = rows.Scan(&t.name, &t.rows, &columns)
		t.columns = quoteNames(columns)
		return t, err
	}, `SELECT t.name, ifNull(t.total_rows, 0), c.names FROM system.tables AS t JOIN (
			SELECT table, groupArray(name) AS names FROM system.columns WHERE database = currentDatabase() AND default_kind IN ('', 'DEFAULT') GROUP BY table
		) AS c ON c.table = t.name
		WHERE t.database = currentDatabase() AND t.engine LIKE '%MergeTree' AND has(?, t.name) AND t.name NOT IN (?, 'span_index', 'handle_filters')`, tableNames(), versionTable)
}

func quoteNames(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = quoteName(name)
	}
	return strings.Join(quoted, ", ")
}

// Snapshot fixes the tables. It calls catchUp after each one that the journal fills, to copy the journal up to its end.
//
// Those tables then have nothing past the copy's end, and replaying the copy makes them whole up to there. The others are
// fixed afterwards, so they have the evidence of every run in it, unless an erasure came between, which is [record.ErrErasing].
func (s *Store) Snapshot(ctx context.Context, catchUp func(context.Context) error) (*Snapshot, error) {
	snapshot := &Snapshot{tables: map[string]driver.Rows{}}
	ctx, snapshot.cancel = context.WithCancel(ctx)
	if err := s.fix(ctx, snapshot, catchUp); err != nil {
		snapshot.Close()
		return nil, err
	}
	return snapshot, nil
}

func (s *Store) fix(ctx context.Context, snapshot *Snapshot, catchUp func(context.Context) error) error {
	if err := catchUp(ctx); err != nil {
		return err
	}
	if err := s.conn.QueryRow(ctx, "SELECT toInt64(max(version_id)) FROM "+versionTable).Scan(&snapshot.Schema); err != nil {
		return fmt.Errorf("reading the schema version: %w", err)
	}
	tables, err := s.dataTables(ctx)
	if err != nil {
		return fmt.Errorf("listing the tables: %w", err)
	}
	slices.SortFunc(tables, func(a, b tableInfo) int { return slices.Index(direct, a.name) - slices.Index(direct, b.name) })
	before, err := s.lastErasure(ctx)
	if err != nil {
		return err
	}
	for _, t := range tables {
		if err := catchUp(ctx); err != nil {
			return err
		}
		rows, err := s.readTable(ctx, t)
		if err != nil {
			return fmt.Errorf("reading %s: %w", t.name, err)
		}
		snapshot.tables[t.name] = rows
		snapshot.Rows += t.rows
		if slices.Contains(direct, t.name) {
			// The copy's end is settled: a later commit could name evidence that is not in the snapshot.
			catchUp = func(context.Context) error { return nil }
		}
	}
	after, err := s.lastErasure(ctx)
	if err == nil && after != before {
		err = record.ErrErasing
	}
	return err
}

// lastErasure is the journal position at which erasures were last ordered or finished. A scrub begins only after it is stored.
func (s *Store) lastErasure(ctx context.Context) (position uint64, err error) {
	err = s.conn.QueryRow(ctx, "SELECT max(journal_position) FROM entries WHERE kind = ?", record.ErasuresKind).Scan(&position)
	return position, err
}

func (s *Store) readTable(ctx context.Context, t tableInfo) (driver.Rows, error) {
	query, blockRows := "SELECT "+t.columns+" FROM "+quoteName(t.name), 4096
	switch t.name {
	case "runs": // an erased run's older revisions have its content
		query, blockRows = query+" FINAL", 256
	case "entries":
		query += " FINAL"
	case "evidence":
		blockRows = 4
	}
	// The query lasts for as long as the copy takes, however slow its reader.
	return s.conn.Query(ctx, fmt.Sprintf("%s SETTINGS max_threads = 1, max_block_size = %d, max_execution_time = 0, send_timeout = 86400", query, blockRows))
}

// Each visits all rows, in blocks of ClickHouse's Native format. Tables are visited concurrently, and a block lasts until visit returns.
func (s *Snapshot) Each(ctx context.Context, visit func(table string, block []byte) error) error {
	reading, ctx := errgroup.WithContext(ctx)
	defer context.AfterFunc(ctx, s.cancel)() // one table's failure ends the others' queries
	for table, rows := range s.tables {
		reading.Go(func() error {
			err := encodeBlocks(rows, func(block []byte) error { return visit(table, block) })
			if err != nil {
				return fmt.Errorf("copying %s: %w", table, err)
			}
			return nil
		})
	}
	return reading.Wait()
}

// Close ends the queries.
func (s *Snapshot) Close() {
	s.cancel()
	for _, rows := range s.tables {
		_ = rows.Close() // Each has reported what went wrong
	}
}

// Recount counts the stored runs and leaves.
func (s *Store) Recount(ctx context.Context) (runs, leaves uint64, err error) {
	err = s.conn.QueryRow(ctx, "SELECT assumeNotNull((SELECT count() FROM runs FINAL)), assumeNotNull((SELECT count() FROM log FINAL))").Scan(&runs, &leaves)
	return runs, leaves, err
}

// OpenUnchanged opens a store to take snapshots of. It migrates nothing, so an older store stays usable by the Readback that wrote it.
func OpenUnchanged(ctx context.Context, options *clickhouse.Options) (*Store, error) {
	roomy := *options
	roomy.MaxOpenConns = snapshotConns
	s, err := dial(ctx, clickhouse.Open, &roomy)
	if err != nil {
		return nil, err
	}
	tables, err := s.ownTables(ctx)
	if err == nil && (len(tables) == 0 || slices.Contains(tables, unfinishedTable)) {
		err = errors.New("the ClickHouse database has no records of Readback's; give the --clickhouse that `readback serve` gets")
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}
