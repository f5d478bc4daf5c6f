package ledger

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"maps"
	"time"

	"github.com/readback/readback/internal/record"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/internal/service/authority"
)

// Shares of the memory cap, in percent.
const (
	openShare  = 80
	claimShare = 100
)

type openRequest struct {
	By      readback.Token
	Opening readback.Opening
}

// Open gives the run that a valid opening stands for, opening it if it is new.
func (l *Ledger) Open(ctx context.Context, by readback.Token, opening readback.Opening) (*record.Record, error) {
	return opOpen.call(ctx, l, openRequest{by, opening})
}

var opOpen = define("open", func(ctx context.Context, w *writer, req openRequest) (*record.Record, error) {
	r, err := w.open(ctx, req)
	if err != nil {
		return nil, err
	}
	w.mu.RLock()
	stored := w.contracts.committed[r.ContractDigest].Body
	w.mu.RUnlock()
	// The kernel's clock decides here, so the wait is in real time.
	time.Sleep(stored.Contract().StampLag())
	return r, w.observeEarlierModels(ctx, r)
})

func (w *writer) open(ctx context.Context, req openRequest) (*record.Record, error) {
	var read *startReading
	var waited time.Duration
	// An agent that could call off its opening during the wait could work meanwhile, and open only on success.
	binding, release := context.WithCancel(context.WithoutCancel(ctx))
	defer release()
	defer context.AfterFunc(w.ctx, release)()
	for {
		var unread *contract.Contract
		r, err := submitOpening(ctx, w, req, func(t *tx, e enrolment) (*record.Record, error) {
			r, existed, err := t.draft(req)
			if err != nil || existed {
				return r, err
			}
			if err := t.place(r, e); err != nil {
				return nil, err
			}
			if c := t.contractOf(r); waited < startWait(r, c) || !read.giveTo(r) {
				unread = c
				return r, nil
			}
			if r.Counting.Excluded == "" {
				t.begin(r, read.shows)
			}
			return r, t.putRun(r)
		})
		if err != nil || unread == nil {
			return r, err
		}
		if wait := startWait(r, unread); waited < wait {
			if ctx = binding; !sleep(w.waits, w.Clock, wait-waited) {
				return nil, unavailable("the server is stopping")
			}
			waited = wait
		}
		// The read happens outside the loop. The draft is then made again, as anything may have changed.
		if read, err = w.readStart(ctx, unread, r); err != nil {
			return nil, err
		}
		if err := requireBefore(req.By, r); err != nil {
			return nil, err
		}
	}
}

func (req openRequest) handles() []record.Handle {
	handles := []record.Handle{record.HandleOf(record.IDOf(req.Opening.Contract, req.Opening.Key))}
	if req.Opening.Parent != "" {
		handles = append(handles, record.HandleOf(req.Opening.Parent))
	}
	return handles
}

// draft gives the run that the request stands for: an existing one, or a new one that is not staged yet.
func (t *tx) draft(req openRequest) (r *record.Record, existed bool, err error) {
	o := req.Opening
	if err := checkNotSlotKey(o.Key); err != nil {
		return nil, false, err
	}
	o.Agent = cmp.Or(o.Agent, req.By.Name)
	id := record.IDOf(o.Contract, o.Key)
	if old := t.run(id); old != nil {
		if old.Erased && old.OpenedBy == req.By.Name {
			return nil, true, errErased(old)
		}
		if what := t.difference(old, req.By, o); what != "" {
			return nil, true, readback.Conflictf(
				"contract %q already has a run with the key %q, opened %s; new work needs a new key", o.Contract, o.Key, what)
		}
		return old, true, nil
	}

	c := t.currentContract(o.Contract)
	if c == nil {
		return nil, false, noSuchContract(o.Contract)
	}
	if c.Unloadable != nil {
		return nil, false, errUnloadable(c.Name, c.Unloadable)
	}
	if c.Sensitive && o.TraceID != "" {
		return nil, false, readback.Invalidf(
			"contract %q is sensitive, so its runs take no trace_id: spans sent before the opening are stored in the clear. Open the run first, and send spans under its traceparent", o.Contract)
	}
	if o.Params, err = c.Params(o.Params); err != nil {
		return nil, false, readback.Invalidf("%v", err).Worded("the params do not fit the contract")
	}
	if err := cmp.Or(t.checkParties(req.By, o), t.admit(openShare)); err != nil {
		return nil, false, err
	}
	r, err = t.newRecord(c, req.By.Name, o)
	return r, false, err
}

// newRecord makes the first revision of a run, from an opening whose params are valid.
func (t *tx) newRecord(c *contract.Contract, openedBy string, o readback.Opening) (*record.Record, error) {
	r := &record.Record{Revision: 1, Lot: drawLot(), Salt: newSalt(c.Sensitive), Semantics: contract.Semantics, TraceGiven: o.TraceID != ""}
	if !r.TraceGiven {
		o.TraceID = randomHex(16)
	}
	r.Run = readback.Run{
		ID: record.IDOf(o.Contract, o.Key), Opening: o, ContractDigest: c.Digest, Family: c.Family, Position: t.next().Runs + 1,
		OpenedBy: openedBy, OpenedAt: t.now, Deadline: t.now.Add(c.Deadline),
		Traceparent: "00-" + o.TraceID + "-" + randomHex(8) + "-01", State: readback.StateOpen, Sensitive: c.Sensitive,
	}
	r.Secret = rand.Text()
	var err error
	if r.Allow, err = c.Allow(o.Params); err != nil {
		return nil, readback.Invalidf("%v", err).Worded("the params do not fit the contract")
	}
	return r, nil
}

func (t *tx) liveAgent(name string) (readback.Token, bool) {
	agent, known := t.tokens.get(name)
	return agent.Token, known && agent.RevokedAt.IsZero() && authority.Can(agent.Token, authority.Claim)
}

func (t *tx) checkParties(by readback.Token, o readback.Opening) error {
	if agent, live := t.liveAgent(o.Agent); !live || !authority.Covers(agent, o.Contract) {
		return readback.Invalidf(
			"agent must name a live token that may claim, and %q is not one", o.Agent)
	}
	if o.Parent != "" {
		if parent := t.run(o.Parent); parent == nil || !authority.CanRead(by, &parent.Run) {
			return readback.Invalidf("parent: %v", authority.NoSuchRun(by, o.Parent))
		}
	}
	return nil
}

// difference says how an opening differs from the one that made the run, or is empty if it does not.
func (t *tx) difference(r *record.Record, by readback.Token, o readback.Opening) string {
	if r.OpenedBy != by.Name {
		return "by another token"
	}
	// The run's own contract decides what the params mean, however it has been edited since.
	params, err := t.contractOf(r).Params(o.Params)
	switch {
	case err != nil || !bytes.Equal(params, r.Params):
		return "with other params"
	case !maps.Equal(o.Versions, r.Versions):
		return "with other versions"
	case o.TraceID != r.TraceID && (o.TraceID != "" || r.TraceGiven):
		return "with another trace_id"
	case o.Parent != r.Parent:
		return "with another parent"
	case o.Agent != r.Agent:
		return "for another agent"
	case o.Negative != r.Negative:
		return "with another value of negative"
	}
	return ""
}

// requireBefore keeps a run from opening if a source that the contract compares with later is unresolved.
func requireBefore(by readback.Token, draft *record.Record) error {
	for _, e := range draft.Before {
		if !e.Resolved {
			return readback.Blockedf("the run was not opened: source %q must be read first, and is unresolved (%s): %s",
				e.Name, e.Reason, authority.ViewSource(by, &draft.Run, e).Detail)
		}
	}
	return nil
}

func randomHex(bytes int) string {
	b := make([]byte, bytes)
	rand.Read(b)
	return hex.EncodeToString(b)
}
