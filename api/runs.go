package api

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/ingest"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/service/authority"
	"github.com/readback/readback/internal/service/views"
	"github.com/readback/readback/internal/telemetry"
	"github.com/readback/readback/receipts"
)

// Open opens a run, or gives the one that the same opening made before.
func (s *Service) Open(ctx context.Context, by readback.Token, opening readback.Opening) (readback.Run, error) {
	if err := mayOpen(by, opening); err != nil {
		return readback.Run{}, err
	}
	opening, err := ingest.Opening(opening)
	if err != nil {
		return readback.Run{}, err
	}
	r, err := s.Ledger.Open(ctx, by, opening)
	run, err := view(by, r, err)
	if err == nil {
		run.Capability = r.Capability()
	}
	return run, err
}

func mayOpen(by readback.Token, o readback.Opening) error {
	if err := cmp.Or(authority.RequireTool(by, readback.ToolOpenRun), authority.RequireContract(by, o.Contract)); err != nil {
		return err
	}
	if o.Negative {
		return authority.Require(by, authority.MarkNegative)
	}
	if o.Agent != "" && o.Agent != by.Name {
		return authority.Require(by, authority.OpenForOthers)
	}
	return nil
}

// Claim keeps a claim, and waits up to wait for its verdict.
func (s *Service) Claim(ctx context.Context, by readback.Token, claim readback.ClaimRequest, wait time.Duration) (readback.Run, error) {
	if err := authority.RequireTool(by, readback.ToolSubmitClaim); err != nil {
		return readback.Run{}, err
	}
	if err := mayOpen(by, claim.Opening); err != nil && claim.Run == "" {
		return readback.Run{}, err
	}
	claim, err := ingest.Claim(claim)
	if err != nil {
		return readback.Run{}, err
	}
	r, err := s.Ledger.Claim(ctx, by, claim)
	if err != nil {
		return readback.Run{}, err
	}
	return view(by, s.awaited(ctx, by, r, wait), nil)
}

// awaited waits for a run's verdict. The run is kept, so a failure to wait is only a verdict that has not come yet.
func (s *Service) awaited(ctx context.Context, by readback.Token, r *record.Record, wait time.Duration) *record.Record {
	if r.Verdict == nil && wait > 0 {
		if finished, err := s.await(ctx, by, r.ID, wait); err == nil {
			return finished
		}
	}
	return r
}

// Run gives a run, waiting up to wait for its verdict.
func (s *Service) Run(ctx context.Context, by readback.Token, id string, wait time.Duration) (readback.Run, error) {
	if refusal := authority.RequireTool(by, readback.ToolExplainRun); refusal != nil {
		if !authority.Can(by, authority.UseHTTP) || !authority.InScope(by, readback.ToolSubmitClaim) {
			return readback.Run{}, refusal
		}
		r, err := s.record(ctx, by, id, 0)
		if err != nil {
			return readback.Run{}, err
		}
		if !authority.Awaits(by, &r.Run) {
			return readback.Run{}, refusal
		}
	}
	r, err := s.record(ctx, by, id, wait)
	return view(by, r, err)
}

func (s *Service) record(ctx context.Context, by readback.Token, id string, wait time.Duration) (*record.Record, error) {
	run, err := ingest.RunID(id)
	if err != nil {
		return nil, readback.Problemf(http.StatusNotFound, "%v", err).Worded("that is not the id of a run")
	}
	return s.await(ctx, by, run, wait)
}

// await gives a run's record. When too many callers are waiting, it gives only one that needs no wait.
func (s *Service) await(ctx context.Context, by readback.Token, id readback.RunID, wait time.Duration) (*record.Record, error) {
	if wait <= 0 {
		return s.Ledger.Record(ctx, by, id, 0)
	}
	leave, full := s.Admission.Wait()
	if full == nil {
		defer leave()
		return s.Ledger.Record(ctx, by, id, wait)
	}
	r, err := s.Ledger.Record(ctx, by, id, 0)
	if err == nil && r.State != readback.StateFinished {
		telemetry.From(ctx).Reached(telemetry.Waiters)
		return nil, full
	}
	return r, err
}

func view(by readback.Token, r *record.Record, err error) (readback.Run, error) {
	if err != nil {
		return readback.Run{}, err
	}
	return authority.View(by, r.Run), nil
}

// Runs lists the runs that the token may read.
func (s *Service) Runs(ctx context.Context, by readback.Token, filter rpc.RunFilter) (rpc.RunList, error) {
	if err := authority.RequireTool(by, readback.ToolSearchRuns); err != nil {
		return rpc.RunList{}, err
	}
	if err := s.Ledger.Sync(ctx); err != nil {
		return rpc.RunList{}, err
	}
	list, err := s.StoredRuns(ctx, by, filter)
	if err == nil && len(list.Runs) == 0 {
		err = s.checkNames(ctx, by, filter)
	}
	return list, err
}

// checkNames refuses a filter whose contract or family does not exist, as "no runs" would read as an answer.
// A token that is held to some contracts learns nothing of the others.
func (s *Service) checkNames(ctx context.Context, by readback.Token, filter rpc.RunFilter) error {
	if len(by.Contracts) > 0 {
		return nil
	}
	if filter.Contract != "" {
		if _, err := s.Ledger.ContractVersions(ctx, filter.Contract); err != nil {
			return err
		}
	}
	if filter.Family == "" {
		return nil
	}
	_, err := s.family(ctx, filter.Family)
	return err
}

// search gives a page of the stored runs that the token may read, and where the next begins if there may be one.
func (s *Service) search(ctx context.Context, by readback.Token, filter rpc.RunFilter) (records []*record.Record, next uint64, err error) {
	if filter, err = ingest.Filter(filter, s.Clock.Now()); err != nil {
		return nil, 0, err
	}
	party := by.Name
	if authority.Can(by, authority.ReadAll) {
		party = ""
	}
	if records, err = s.Store.Runs(ctx, filter, party, by.Contracts...); len(records) == filter.Limit {
		next = records[len(records)-1].Position
	}
	return records, next, err
}

// StoredRuns is [Service.Runs] for those who poll. It does not hurry the projection, so it may be half a second behind.
func (s *Service) StoredRuns(ctx context.Context, by readback.Token, filter rpc.RunFilter) (rpc.RunList, error) {
	records, next, err := s.search(ctx, by, filter)
	list := rpc.RunList{Next: next}
	for _, r := range records {
		run := authority.View(by, views.Shareable(&r.Run))
		run.Params, run.Before, run.Checks, run.Sources = nil, nil, nil, nil
		run.Allow, run.Journal = nil, nil
		run.Reviews, run.Choices = nil, nil
		if c := run.Claim; c != nil {
			run.Claim = &readback.Claim{Status: c.Status, By: c.By, At: c.At}
		}
		list.Runs = append(list.Runs, run)
	}
	return list, err
}

// Receipt gives a run's nth receipt, counting from 1, or its newest for 0.
func (s *Service) Receipt(ctx context.Context, by readback.Token, id string, n int) ([]byte, error) {
	r, err := s.finished(ctx, by, id)
	if err != nil {
		return nil, err
	}
	if n == 0 {
		n = len(r.Receipts)
	}
	if n < 0 || n > len(r.Receipts) {
		return nil, readback.Problemf(http.StatusNotFound, "run %s has receipts 1 to %d", r.ID, len(r.Receipts))
	}
	leaf := r.Receipts[n-1].Leaf
	if bundle, err := s.Ledger.UnstoredBundle(ctx, leaf); bundle != nil || err != nil {
		return bundle, err
	}
	return s.Store.Leaf(ctx, leaf)
}

// Subject gives the exact bytes that a run's receipts attest.
func (s *Service) Subject(ctx context.Context, by readback.Token, id string) ([]byte, error) {
	r, err := s.finished(ctx, by, id)
	if err != nil {
		return nil, err
	}
	if err := authority.RequireContent(by, &r.Run); err != nil {
		return nil, err
	}
	return receipts.Subject(&r.Run, r.Salt), nil
}

func (s *Service) finished(ctx context.Context, by readback.Token, id string) (*record.Record, error) {
	r, err := s.record(ctx, by, id, 0)
	if err == nil && len(r.Receipts) == 0 {
		return nil, readback.Problemf(http.StatusNotFound, "run %s has no receipt yet: it is %s", r.ID, r.State)
	}
	return r, err
}
