package store

import (
	"context"
	"fmt"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
)

// A table is one that the store inserts into, with the columns that an insert gives, in the order of its values.
// Naming them lets a server go on writing while a newer one adds a column.
type table struct{ name, columns string }

var (
	runsTable = table{"runs", "position, revision, id, contract, contract_digest, family, key, versions, agent, opened_by, opened_at, " +
		"state, claim_status, verdict, reasons, rereading, pile, unlabelled, lot, erasure, registration, ordinal, counts_as, record"}
	handlesTable    = table{"run_handles", "handle, position"}
	filtersTable    = table{"handle_filters", "first, through, filter"}
	linksTable      = table{"run_links", "node, position"}
	logTable        = table{"log", "leaf, kind, run_position, registration, hashes, bundle"}
	entriesTable    = table{"entries", "kind, key, journal_position, body"}
	evidenceTable   = table{"evidence", "run, digest, part, data, written"}
	spansTable      = table{"spans", spanColumnNames + ", models, received"}
	edgesTable      = table{"edges", "node, up, other, relation, asserter, by_admin, within"}
	rejectionsTable = table{"rejections", "hour, token, transport, target, status, cause, process, calls, first_at, last_at"}
	tokenUsesTable  = table{"token_uses", "token, minute"}
)

func (t table) insertStatement() string { return "INSERT INTO " + t.name + " (" + t.columns + ")" }

// insert writes rows as one block, which ClickHouse keeps whole or not at all.
func insert[T any](ctx context.Context, conn driver.Conn, into table, rows []T, appendRow func(driver.Batch, T) error) error {
	if len(rows) == 0 {
		return nil
	}
	batch, err := conn.PrepareBatch(ctx, into.insertStatement())
	if err != nil {
		return fmt.Errorf("inserting into %s: %w", into.name, err)
	}
	defer batch.Close()
	for _, row := range rows {
		if err := appendRow(batch, row); err != nil {
			return fmt.Errorf("inserting into %s: %w", into.name, err)
		}
	}
	if err := batch.Send(); err != nil {
		return fmt.Errorf("inserting into %s: %w", into.name, err)
	}
	return nil
}
