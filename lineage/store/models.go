package store

import (
	"cmp"
	"context"
	"math"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/readback/readback"
	"github.com/readback/readback/lineage/prov"
)

// Called reports whether any span names the model.
func (s *Store) Called(ctx context.Context, model string) (bool, error) {
	found, err := collect(ctx, s.conn, column[uint8], "SELECT 1 FROM spans WHERE has(models, ?) LIMIT 1", model)
	return len(found) > 0, err
}

// Callers gives the positions of the newest runs, below before if that is set, whose spans name any of the models.
// A span counts if the run's agent, its capability or one of the admins sent it.
func (s *Store) Callers(ctx context.Context, models, admins []string, before uint64, limit int) ([]uint64, error) {
	return collect(ctx, s.conn, column[uint64], `SELECT DISTINCT position
		FROM (SELECT position, toString(id) AS name, agent, arrayJoin([toString(id), trace]) AS home FROM runs WHERE position < ?) AS r
		JOIN (SELECT if(run = '', lower(hex(trace_id)), run) AS home, sender
			FROM (SELECT DISTINCT trace_id, run, sender FROM spans WHERE hasAny(models, ?))) AS s USING home
		WHERE sender = agent OR sender = concat(?, name) OR has(?, sender)
		ORDER BY position DESC LIMIT ? SETTINGS query_plan_join_swap_table = false`,
		cmp.Or(before, math.MaxInt64), models, readback.CapabilityName(""), admins, limit)
}

// MaxModelCallRuns is the most runs that one call of [Store.ModelCalls] may ask for.
const MaxModelCallRuns = inListLength / 2

// A ModelCall says that a sender's spans name a model.
type ModelCall struct {
	// Within is the run that the spans name, or else their trace.
	Within        prov.NodeID
	Model, Sender string
}

// ModelCalls covers the spans that name one of the runs, and those of the traces that name none.
func (s *Store) ModelCalls(ctx context.Context, ids, traces []string) ([]ModelCall, error) {
	// One pass over the spans takes a third of the time of a union.
	const handles = "(SELECT arrayJoin(arrayConcat(arrayMap(t -> toFixedString(unhex(t), 16), traces), arrayMap(id -> MD5(id), ids))))"
	return collect(onOneThread(ctx), s.conn, func(rows driver.Rows) (call ModelCall, err error) {
		var within string
		err = rows.Scan(&within, &call.Model, &call.Sender)
		call.Within = prov.NodeID(within)
		return call, err
	}, `WITH $2 AS traces, $4 AS ids
		SELECT DISTINCT if(run = '', concat($1, lower(hex(trace_id))), concat($3, run)), arrayJoin(models), sender FROM spans
		WHERE `+arrivedWith(handles)+` AND if(run = '', trace_id IN `+traceSet("traces")+`, run IN (SELECT arrayJoin(ids)))`,
		string(prov.KindTrace.Node("")), traces, string(prov.RunNode("")), ids)
}
