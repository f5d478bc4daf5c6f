package store

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/lineage/prov"
)

// Unerased gives the first finished runs after a position that opened before a time and still have their content.
func (s *Store) Unerased(ctx context.Context, openedBefore time.Time, after uint64, limit int) ([]*record.Record, error) {
	positions, err := collect(ctx, s.conn, column[uint64], `SELECT position FROM runs FINAL
		WHERE position > ? AND erasure = 0 AND state = ? AND toUnixTimestamp64Micro(opened_at) < ? ORDER BY position LIMIT ?`,
		after, string(readback.StateFinished), openedBefore.UnixMicro(), limit)
	if err != nil {
		return nil, err
	}
	return s.Records(ctx, positions)
}

// Scrub deletes all that is stored of the content of the runs whose erasures are numbered after one number and
// through another. It rewrites the parts: a lightweight DELETE would only hide the rows.
func (s *Store) Scrub(ctx context.Context, after, through uint64) error {
	fromErased := fmt.Sprintf(" FROM runs WHERE erasure > %d AND erasure <= %d", after, through)
	erased := func(expression string) string { return "(SELECT " + expression + fromErased + ")" }
	const id, trace = "toString(id)", "JSONExtractString(record, 'run', 'trace_id')"
	nodes := fmt.Sprintf("arrayJoin([concat('%s', %s), concat('%s', %s)])", prov.KindRun.Node(""), id, prov.KindTrace.Node(""), trace)
	inTrace := inTraces(erased("toFixedString(unhex(" + trace + "), 16)"))
	// A span that names a run which does not exist belongs to its trace.
	named := "SELECT run FROM spans WHERE " + inTrace
	strays := named + " AND run NOT IN (SELECT toString(id) FROM runs WHERE toString(id) IN (" + named + "))"
	// One end of a span's edge is its step, which names the trace. Another trace may name the same missing run.
	stepOf := func(end string) string {
		return fmt.Sprintf("extract(%s, '^%s[a-z]+/([0-9a-f]+)/') IN %s", end, prov.KindStep.Node(""), erased(trace))
	}
	strayEdges := fmt.Sprintf("within IN (SELECT concat('%s', run) FROM (%s)) AND (%s OR %s)", prov.KindRun.Node(""), strays, stepOf("node"), stepOf("other"))
	// The run's own OpenLineage events may have been sent back in.
	jobRuns := erased(fmt.Sprintf("concat('%s', %s)", prov.JobRunNode(""), id))
	spanEdges, spans := "within IN "+erased(nodes)+" OR "+strayEdges, namingRuns(id, fromErased)+" OR "+inTrace+" AND run IN ("+strays+")"
	if err := s.markUntraced(ctx, spanEdges, spans); err != nil {
		return err
	}
	for _, rows := range []struct{ table, condition string }{
		{"runs", "erasure = 0 AND position IN " + erased("position")},
		{"run_links", fmt.Sprintf("startsWith(node, '%s') AND position IN %s", prov.KindSource.Node(""), erased("position"))},
		{"evidence", "run IN " + erased("id")},
		{"edges", spanEdges + " OR node IN " + jobRuns + " OR other IN " + jobRuns},
	} {
		if err := s.conn.Exec(ctx, "ALTER TABLE "+rows.table+" DELETE WHERE "+rows.condition+" SETTINGS mutations_sync = 2"); err != nil {
			return fmt.Errorf("deleting erased content from %s: %w", rows.table, err)
		}
	}
	// Spans go last, as the stray edges are found by them.
	if err := s.deleteByPartition(ctx, "spans", spans); err != nil {
		return fmt.Errorf("deleting erased content from spans: %w", err)
	}
	return nil
}

// deleteByPartition rewrites the parts that have rows which meet a condition. The other partitions are not touched.
func (s *Store) deleteByPartition(ctx context.Context, table, condition string) error {
	partitions, err := collect(ctx, s.conn, column[string], "SELECT DISTINCT toString(_partition_id) FROM "+table+" WHERE "+condition)
	for i := 0; i < len(partitions) && err == nil; i++ {
		err = s.conn.Exec(ctx, fmt.Sprintf("ALTER TABLE %s DELETE IN PARTITION ID '%s' WHERE %s SETTINGS mutations_sync = 2", table, partitions[i], condition))
	}
	return err
}

// markUntraced leaves the marks of the edges and spans that meet the conditions, before those are deleted.
func (s *Store) markUntraced(ctx context.Context, edges, spans string) error {
	marks := map[prov.Edge]bool{}
	err := each(ctx, s.conn, func(rows driver.Rows) error {
		var within, by, end string
		var generated bool
		err := rows.Scan(&within, &by, &end, &generated)
		mark := prov.UntracedOutput
		if !generated {
			mark = prov.Untraced(prov.NodeID(end))
		}
		marks[prov.UntracedEdge(prov.NodeID(within), mark, by)] = true
		return err
	}, fmt.Sprintf(`SELECT within, asserter, other, NOT up FROM edges WHERE (%s) AND startsWith(node, '%s') AND other != within
		UNION ALL SELECT DISTINCT if(run = '', concat('%s', lower(hex(trace_id))), concat('%s', run)), sender, '%s', false FROM spans WHERE (%s) AND notEmpty(models)`,
		edges, prov.KindStep.Node(""), prov.KindTrace.Node(""), prov.RunNode(""), prov.ModelNode(""), spans))
	if err != nil {
		return fmt.Errorf("finding the lineage of erased spans: %w", err)
	}
	return s.InsertEdges(ctx, slices.Collect(maps.Keys(marks)))
}
