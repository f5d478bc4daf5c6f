package store

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
	"github.com/google/uuid"

	"github.com/readback/readback/api/rpc"
)

// byCapability follows an agent's name in the token column, for refusals of its runs' capabilities. No token's name has a "~".
const byCapability = "~"

// SaveRejections stores one process's counts so far. A higher count replaces a lower one of the same kind and hour.
func (s *Store) SaveRejections(ctx context.Context, process uuid.UUID, rejections []rpc.RefusedCalls) error {
	return insert(ctx, s.conn, rejectionsTable, rejections, func(b driver.Batch, r rpc.RefusedCalls) error {
		if r.Capability {
			r.Token += byCapability
		}
		return b.Append(r.First.Truncate(time.Hour), r.Token, string(r.Transport), r.Target, uint16(r.Status), r.Cause, process, r.Count, r.First, r.Last)
	})
}

// Rejections gives the newest rejections, of one token or with "" of all, summed over the processes.
func (s *Store) Rejections(ctx context.Context, token string, limit int) ([]rpc.RefusedCalls, error) {
	return collect(ctx, s.conn, func(rows driver.Rows) (r rpc.RefusedCalls, err error) {
		var transport string
		var status uint16
		err = rows.Scan(&r.Token, &transport, &r.Target, &status, &r.Cause, &r.Count, &r.First, &r.Last)
		r.Transport, r.Status = rpc.Transport(transport), int(status)
		r.Token, r.Capability = strings.CutSuffix(r.Token, byCapability)
		return r, err
	}, `SELECT token, transport, target, status, cause, sum(calls), min(first_at), max(last_at) AS latest FROM rejections FINAL
		WHERE ? = '' OR token IN (?, ?) GROUP BY hour, token, transport, target, status, cause ORDER BY latest DESC LIMIT ?`, token, token, token+byCapability, limit)
}

// SaveTokenUses stores when tokens were used. The latest time of each is kept.
func (s *Store) SaveTokenUses(ctx context.Context, uses map[string]time.Time) error {
	return insert(ctx, s.conn, tokenUsesTable, slices.Collect(maps.Keys(uses)), func(b driver.Batch, token string) error {
		return b.Append(token, uses[token])
	})
}

// TokenUses gives the last use of each token that has had one.
func (s *Store) TokenUses(ctx context.Context) (map[string]time.Time, error) {
	uses := map[string]time.Time{}
	return uses, each(ctx, s.conn, func(rows driver.Rows) error {
		var token string
		var minute time.Time
		err := rows.Scan(&token, &minute)
		uses[token] = minute
		return err
	}, "SELECT token, max(minute) FROM token_uses GROUP BY token")
}
