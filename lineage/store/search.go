package store

import (
	"context"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/internal/record"
)

// Search gives the positions of the newest runs that pass a checked filter. A party, if not empty, must be the agent or the opener of each.
//
// Merging revisions costs far more than reading columns, so it first finds the rows of any revision
// that match, and then merges only those runs to see whether they still do.
func (s *Store) Search(ctx context.Context, filter rpc.RunFilter, party string, contracts ...string) ([]uint64, error) {
	where, err := runConditions(filter, party)
	if err != nil {
		return nil, err
	}
	if len(contracts) > 0 {
		where.and("contract IN (?)", contracts)
	}
	matching := "position >= ? AND position < ?" + where.text
	end := uint64(math.MaxInt64)
	if filter.Before > 0 {
		end = filter.Before
	}
	var positions []uint64
	for batch := 4 * filter.Limit; len(positions) < filter.Limit; batch *= 16 {
		rows, err := collect(ctx, s.conn, column[uint64], "SELECT position FROM runs WHERE "+matching+" ORDER BY position DESC LIMIT ?",
			slices.Concat([]any{0, end}, where.args, []any{batch})...)
		if err != nil {
			return nil, err
		}
		if len(rows) == 0 {
			break
		}
		start, exhausted := rows[len(rows)-1], len(rows) < batch
		if where.text == "" { // every revision matches
			if positions, end = append(positions, slices.Compact(rows)...), start; exhausted {
				break
			}
			continue
		}
		query, args := "SELECT position FROM runs FINAL WHERE "+matching, slices.Concat([]any{start, end}, where.args)
		if len(rows) <= inListLength {
			query, args = query+" AND position IN (?)", append(args, rows)
		}
		found, err := collect(ctx, s.conn, column[uint64], query+" ORDER BY position DESC LIMIT ?", append(args, filter.Limit-len(positions))...)
		if err != nil {
			return nil, err
		}
		if positions, end = append(positions, found...), start; exhausted {
			break
		}
	}
	return positions[:min(len(positions), filter.Limit)], nil
}

// conditions is the rest of a WHERE clause, with its arguments.
type conditions struct {
	text string
	args []any
}

func (c *conditions) and(text string, args ...any) {
	c.text, c.args = c.text+" AND "+text, append(c.args, args...)
}

func runConditions(f rpc.RunFilter, party string) (where conditions, _ error) {
	for _, c := range [][2]string{
		{"contract = ?", f.Contract}, {"contract_digest = ?", f.ContractDigest}, {"family = ?", f.Family}, {"key = ?", f.Key}, {"agent = ?", f.Agent},
		{"verdict = ?", f.Verdict}, {"state = ?", string(f.State)}, {"has(reasons, ?)", string(f.Reason)},
	} {
		if c[1] != "" {
			where.and(c[0], c[1])
		}
	}
	if party != "" {
		where.and("(agent = ? OR opened_by = ?)", party, party)
	}
	if f.Registration != 0 {
		where.and("registration = ?", f.Registration)
	}
	if f.FalseDone {
		where.and("claim_status = ? AND verdict = ?", string(readback.StatusDone), readback.Refuted.String())
	}
	if name, value, named := strings.Cut(f.Version, "="); named {
		where.and("has(mapValues(versions), ?) AND versions[?] = ?", value, name, value)
	} else if f.Version != "" {
		where.and("has(mapValues(versions), ?)", f.Version)
	}
	whole, err := f.WholeVersions()
	if err != nil {
		return where, err
	}
	if whole != nil {
		where.and("length(versions) = ?", len(whole))
	}
	for name, value := range whole {
		where.and("mapContains(versions, ?) AND versions[?] = ?", name, name, value)
	}
	for _, c := range [][2]string{{">=", f.Since}, {"<", f.Until}} {
		if c[1] == "" {
			continue
		}
		at, err := time.Parse(time.RFC3339, c[1])
		if err != nil {
			return where, err
		}
		where.and("opened_at "+c[0]+" fromUnixTimestamp64Micro(toInt64(?), 'UTC')", at.UnixMicro())
	}
	if f.Find != "" {
		where.known(f.Find)
	}
	return where, nil
}

// idStart matches the beginning of a run's id, from the 8 digits that pages show.
var idStart = regexp.MustCompile(`^[0-9a-f]{8}[-0-9a-f]{0,27}$`)

// known matches the runs that have the text as their key, as CONTRACT/KEY, as their id or its beginning, or as their trace's id.
func (c *conditions) known(text string) {
	const handled = "SELECT position FROM run_handles WHERE handle = ?"
	handle := record.HandleOf(strings.ToLower(text))
	contract, key, named := strings.Cut(text, "/")
	switch {
	case named:
		// The run's page writes the name with spaces, and a key may begin with one.
		exact, spaced := record.IDOf(contract, key), record.IDOf(strings.TrimSpace(contract), strings.TrimSpace(key))
		c.and("position IN (SELECT position FROM run_handles WHERE handle IN (?, ?) UNION ALL SELECT position FROM runs WHERE key = ?)", string(exact), string(spaced), text)
		// An earlier revision may have a key that was erased since. A sensitive run has its name only as a handle.
		c.and("(key = ? OR position IN (SELECT position FROM run_handles WHERE handle IN (?, ?)))", text, string(exact), string(spaced))
		return
	case handle == (record.Handle{}) && idStart.MatchString(strings.ToLower(text)):
		c.and("(key = ? OR startsWith(toString(id), ?))", text, strings.ToLower(text))
		return
	case handle == (record.Handle{}):
		c.and("key = ?", text)
		return
	}
	c.and("position IN ("+handled+" UNION ALL SELECT position FROM runs WHERE key = ?)", handle.String(), text)
	// An earlier revision may have a key that was erased since, and a UUID may be the handle of something other than a run.
	if strings.Contains(text, "-") {
		c.and("(key = ? OR id = ?)", text, handle.String())
	} else {
		c.and("(key = ? OR position IN ("+handled+"))", text, handle.String())
	}
}
