//go:build linux

package faults

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/receipts"
	"github.com/readback/readback/receipts/audit"
)

// readBack asks the installation, over its public API alone, for all that it acknowledged.
func (s *site) readBack(h history) outcome {
	o := outcome{runs: map[readback.RunID]readback.Run{}, spans: map[string]int{}, held: map[string]time.Duration{}}
	var mu sync.Mutex
	reading, ctx := errgroup.WithContext(s.t.Context())
	reading.SetLimit(4)
	for i, c := range h.claims {
		reading.Go(func() error {
			run, err := resend(ctx, nil, func(ctx context.Context, try int) (readback.Run, error) {
				return finished(ctx, s.client(i+try, s.admin), c.id)
			})
			mu.Lock()
			defer mu.Unlock()
			o.runs[c.id] = run
			return unlessMissing(err)
		})
	}
	for _, id := range h.traces {
		reading.Go(func() error {
			trace, err := get[rpc.Trace](ctx, s, "/v1/traces/"+id)
			mu.Lock()
			defer mu.Unlock()
			o.spans[id] = len(trace.Spans)
			return unlessMissing(err)
		})
	}
	must.OK(s.t, reading.Wait())
	var statsErr, familyErr error
	o.stats, statsErr = get[rpc.Stats](s.t.Context(), s, "/v1/stats")
	o.family, familyErr = get[readback.Family](s.t.Context(), s, "/v1/families/payments.refund")
	must.OK(s.t, errors.Join(statsErr, familyErr))
	s.readLog(&o)
	for _, c := range h.claims {
		o.held[c.order] = s.source.longestHold(c.order)
	}
	return o
}

func (s *site) readLog(o *outcome) {
	var export bytes.Buffer
	key, err := resend(s.t.Context(), nil, func(ctx context.Context, try int) ([]byte, error) {
		export.Reset()
		// A long log takes longer than one reply.
		if err := audit.Export(s.t.Context(), s.client(try, s.admin), &export, func(_, _ uint64) {}); err != nil {
			return nil, err
		}
		return s.client(try, s.admin).Bytes(ctx, http.MethodGet, "/v1/public-key", nil)
	})
	must.OK(s.t, err)
	_, o.auditErr = audit.Audit{Key: key}.Check(s.t.Context(), bytes.NewReader(export.Bytes()))

	var tree receipts.Frontier
	o.roots = append(o.roots, tree.Root())
	_, leaves, _ := bytes.Cut(export.Bytes(), []byte("\n"))
	for line := range bytes.Lines(leaves) {
		bundle := bytes.TrimSpace(line)
		if receipts.TypeHint(bundle) == receipts.PredicateType {
			statement, err := receipts.Verify(bundle, key)
			must.OK(s.t, err)
			p := statement.Predicate
			o.logged = append(o.logged, shown{p.Run, readback.Receipt{Digest: statement.Digest, Leaf: tree.Size, Verdict: p.Verdict}})
		}
		tree.Append(bundle)
		o.roots = append(o.roots, tree.Root())
	}
}

func get[R any](ctx context.Context, s *site, path string) (R, error) {
	return resend(ctx, nil, func(ctx context.Context, try int) (R, error) {
		return client.Get[R](ctx, s.client(try, s.admin), path)
	})
}

func finished(ctx context.Context, server client.API, id readback.RunID) (readback.Run, error) {
	run, err := server.Run(ctx, id, time.Second)
	if err == nil && run.Verdict == nil {
		err = errors.New("run " + string(id) + " has no verdict")
	}
	return run, err
}

// unlessMissing leaves a loss for the judge to find.
func unlessMissing(err error) error {
	if problem, ok := errors.AsType[*readback.Problem](err); ok && problem.Status == http.StatusNotFound {
		return nil
	}
	return err
}
