package ledger

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/binary"
	"maps"
	"time"

	"github.com/readback/readback/internal/record/blob"
	"github.com/readback/readback/receipts"
	"github.com/readback/readback/verifiers/rungs"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/secrets"
	"github.com/readback/readback/internal/service/authority"
	"github.com/readback/readback/internal/writer"
)

type openRequest struct {
	By      readback.Token
	Opening readback.Opening
}

// Open gives the run that a valid opening stands for, opening it if it is new.
func (l *Ledger) Open(ctx context.Context, by readback.Token, opening readback.Opening) (*record.Record, error) {
	return opOpen.Call(ctx, l.node, openRequest{by, opening})
}

var opOpen = define("open", func(ctx context.Context, w *term, req openRequest) (*record.Record, error) {
	r, err := w.open(ctx, req)
	if err != nil {
		return nil, err
	}
	w.RLock()
	stored := w.contracts.versions.Committed()[r.ContractDigest].Body
	w.RUnlock()
	// The kernel's clock decides here, so the wait is in real time.
	time.Sleep(stored.Contract(rungs.Format).StampLag())
	return r, w.observeEarlierModels(ctx, r)
})

func (w *term) open(ctx context.Context, req openRequest) (*record.Record, error) {
	var read *startReading
	var waited time.Duration
	// An agent that could call off its opening during the wait could work meanwhile, and open only on success.
	binding, release := context.WithCancel(context.WithoutCancel(ctx))
	defer release()
	defer context.AfterFunc(w.Context(), release)()
	for {
		var unread *contract.Contract
		r, err := submitOpening(ctx, w, req, func(t *tx, e enrolment) (*record.Record, error) {
			r, existed, err := t.draft(req)
			if err != nil || existed {
				return r, err
			}
			if err := t.families.place(t.Tx, r, e); err != nil {
				return nil, err
			}
			if c := t.contracts.of(r); waited < startWait(r, c) || !read.giveTo(r) {
				unread = c
				return r, nil
			}
			if r.Counting.Excluded == "" {
				t.families.begin(r, read.shows)
			}
			return r, t.putRun(r)
		})
		if err != nil || unread == nil {
			return r, err
		}
		if wait := startWait(r, unread); waited < wait {
			if ctx = binding; !writer.Sleep(w.ledger.waits, w.Clock, wait-waited) {
				return nil, writer.Busy("the server is stopping")
			}
			waited = wait
		}
		// The read happens outside the loop. The draft is then made again, as anything may have changed.
		defer w.unsettled.hold(r.ID)()
		if read, err = w.readStart(ctx, unread, r); err != nil {
			return nil, err
		}
		if err := requireBefore(req.By, r); err != nil {
			return nil, err
		}
	}
}

// draft gives the run that the request stands for: an existing one, or a new one that is not staged yet.
func (t *tx) draft(req openRequest) (r *record.Record, existed bool, err error) {
	o := req.Opening
	if err := checkNotSlotKey(o.Key); err != nil {
		return nil, false, err
	}
	o.Agent = cmp.Or(o.Agent, req.By.Name)
	old, taken := t.runOfKey(req.By, o)
	if old != nil {
		if old.Erased && old.OpenedBy == req.By.Name {
			return nil, true, errErased(old)
		}
		if what := t.difference(old, req.By, o); what != "" {
			return nil, true, readback.Conflictf(
				"contract %q already has a run with the key %q, opened %s; new work needs a new key", o.Contract, o.Key, what)
		}
		return old, true, nil
	}

	c := t.contracts.named(o.Contract)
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
	// Large params take long to check, and others' commands wait meanwhile.
	if err := t.admit(newWork, req.By, req.By.Name, len(o.Params)); err != nil {
		return nil, false, err
	}
	if o.Params, err = c.Params(o.Params); err != nil {
		return nil, false, readback.Invalidf("%v", err).Worded("the params do not fit the contract")
	}
	if err := t.checkParties(req.By, o); err != nil {
		return nil, false, err
	}
	if r, err = t.newRecord(c, req.By.Name, o); err == nil && (c.Sensitive || taken) {
		r.Named, r.ID = record.HandleOf(r.ID), t.term.ContentKey.VeiledID(o.Contract, o.Key, req.By.Name)
	}
	return r, false, err
}

// newRecord makes the first revision of a run, from an opening whose params are valid.
func (t *tx) newRecord(c *contract.Contract, openedBy string, o readback.Opening) (*record.Record, error) {
	r := &record.Record{Revision: 1, Lot: drawLot(), Salt: newSalt(c.Sensitive), Semantics: contract.Semantics, TraceGiven: o.TraceID != ""}
	if !r.TraceGiven {
		o.TraceID = secrets.RandomHex(16)
	}
	r.Run = readback.Run{
		ID: record.IDOf(o.Contract, o.Key), Opening: o, ContractDigest: c.Digest, Family: c.Family, Position: t.log.count().Runs + 1,
		OpenedBy: openedBy, OpenedAt: t.Now, Deadline: t.Now.Add(c.Deadline),
		Traceparent: "00-" + o.TraceID + "-" + secrets.RandomHex(8) + "-01", State: readback.StateOpen, Sensitive: c.Sensitive,
	}
	r.Secret, r.Reveal = rand.Text(), c.Reveal
	if o.Parent != "" {
		r.Ancestors = t.Run(o.Parent).AncestorsOfStages()
	}
	if c.Attempts > 1 {
		r.Attempts = &readback.Attempts{Allowed: c.Attempts}
	}
	var err error
	if r.Allow, err = c.Allow(o.Params); err != nil {
		return nil, readback.Invalidf("%v", err).Worded("the params do not fit the contract")
	}
	return r, nil
}

func (t *tx) checkParties(by readback.Token, o readback.Opening) error {
	if agent, live := t.tokens.liveAgent(o.Agent); !live || !authority.Covers(agent, o.Contract) {
		return readback.Invalidf(
			"agent must name a live token that may claim, and %q is not one", o.Agent)
	}
	if o.Parent != "" {
		if parent := t.Run(o.Parent); parent == nil || !authority.CanRead(by, &parent.Run) {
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
	params, err := t.contracts.of(r).Params(o.Params)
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

func drawLot() uint32 {
	var b [4]byte
	rand.Read(b[:])
	return binary.BigEndian.Uint32(b[:])
}

// newSalt gives a sensitive run a salt that also encrypts its stored evidence.
// The salt is kept only inside the sealed record, so no worker needs the content key.
func newSalt(sensitive bool) string {
	if sensitive {
		return blob.Sealing(receipts.NewSalt())
	}
	return receipts.NewSalt()
}
