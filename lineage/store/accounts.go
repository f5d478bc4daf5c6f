package store

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/lineage/prov"
)

const (
	// maxWaitingAccounts keeps a query's text under ClickHouse's max_query_size.
	maxWaitingAccounts = 2048
	accountTimeout     = 30 * time.Second
)

type accountKey struct {
	run   readback.RunID
	trace string
}

// Account sums up the spans of a trace, and of every trace in which a span names the run, if one is given.
// It sees every insert that returned before the call. Concurrent calls share one query.
func (s *Store) Account(ctx context.Context, run readback.RunID, traceID string) ([]record.SpanGroup, error) {
	traceID, err := canonicalTraceID(traceID)
	if err != nil {
		return nil, err
	}
	key := accountKey{run, traceID}
	accounts, err := s.accounts.Do(ctx, key, 1)
	if err != nil {
		return nil, fmt.Errorf("read the effects of trace %s: %w", traceID, err)
	}
	return accounts[key], nil
}

// selectGroups gives a span one row for each of its effects, for its attempt and for its gap, or else a blank one.
// A copy of a span is not a later arrival.
var selectGroups = `
	WITH $1 AS given, $2 AS named, %s AS wanted,
		JSONExtractString(attributes, '` + prov.AttrEffect + `') AS said,
		JSONExtractString(attributes, '` + prov.AttrAttempted + `') AS tried,
		JSONExtractString(attributes, '` + prov.AttrGap + `') AS lacks
	SELECT lower(hex(trace_id)) AS trace, run, sender, seen.1 AS effect, toBool(seen.2) AS attempted, seen.3 AS gap,
		argMin(span_id, (start, span_id)) AS first_span, min(start) AS first_start,
		toBool(effect != '' AND NOT attempted AND max(trimBoth(said) = effect OR has(JSONExtract(said, 'Array(String)'), effect))) AS stated,
		groupUniqArray(span_id) AS ids, groupUniqArrayIf(toString(name), effect = '') AS names,
		groupUniqArrayIf(parent_id, parent_id != 0 AND NOT JSONHas(attributes, '` + prov.AttrRemoteParent + `')) AS parents,
		groupUniqArrayIf(parent_id, parent_id != 0 AND JSONHas(attributes, '` + prov.AttrRemoteParent + `')) AS remote_parents,
		arrayMax(minMap([span_id], [received]).2) AS last_received
	FROM spans LEFT ARRAY JOIN arrayFilter(x -> x.1 != '' OR x.3 != '',
		arrayConcat(arrayMap(e -> (e, 0, ''), effects), [(tried, 1, ''), ('', 0, lacks)])) AS seen
	WHERE ` + inTraces(traceSet("wanted")) + `
	GROUP BY trace_id, run, sender, seen
	ORDER BY first_start, attempted, effect, run, sender`

type groupRow struct {
	Trace         string    `ch:"trace"`
	Run           string    `ch:"run"`
	Sender        string    `ch:"sender"`
	Effect        string    `ch:"effect"`
	Attempted     bool      `ch:"attempted"`
	Gap           string    `ch:"gap"`
	FirstSpan     uint64    `ch:"first_span"`
	FirstStart    time.Time `ch:"first_start"`
	Stated        bool      `ch:"stated"`
	IDs           []uint64  `ch:"ids"`
	Names         []string  `ch:"names"`
	Parents       []uint64  `ch:"parents"`
	RemoteParents []uint64  `ch:"remote_parents"`
	LastReceived  time.Time `ch:"last_received"`
}

func (s *Store) readAccounts(ctx context.Context, keys []accountKey) (map[accountKey][]record.SpanGroup, error) {
	var traces, runs []string
	for _, key := range keys {
		if traces = append(traces, key.trace); key.run != "" {
			runs = append(runs, string(key.run))
		}
	}
	wanted := "arrayDistinct(given)"
	if len(runs) > 0 {
		wanted = "arrayConcat(given, (SELECT groupUniqArray(hex(trace_id)) FROM spans WHERE " + namingRuns("arrayJoin(named)", "") + "))"
	}
	var rows []groupRow
	if err := s.conn.Select(onOneThread(ctx), &rows, fmt.Sprintf(selectGroups, wanted), traces, runs); err != nil {
		return nil, err
	}
	byTrace, naming := map[string][]record.SpanGroup{}, map[readback.RunID][]string{}
	for _, r := range rows {
		byTrace[r.Trace] = append(byTrace[r.Trace], record.SpanGroup{
			Sighting: prov.Sighting{
				TraceID: r.Trace, SpanID: formatSpanID(r.FirstSpan), Run: readback.RunID(r.Run), Sender: r.Sender,
				Effect: r.Effect, Stated: r.Stated, Attempted: r.Attempted, Gap: readback.Account(r.Gap), Start: r.FirstStart,
			},
			Names: r.Names, IDs: r.IDs, Parents: r.Parents, RemoteParents: r.RemoteParents, LastReceived: r.LastReceived,
		})
		if run := readback.RunID(r.Run); run != "" {
			naming[run] = append(naming[run], r.Trace)
		}
	}
	accounts := make(map[accountKey][]record.SpanGroup, len(keys))
	for _, key := range keys {
		var groups []record.SpanGroup
		for _, trace := range slices.Compact(slices.Sorted(slices.Values(append([]string{key.trace}, naming[key.run]...)))) {
			groups = append(groups, byTrace[trace]...)
		}
		accounts[key] = groups
	}
	return accounts, nil
}
