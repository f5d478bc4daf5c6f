package ledger

import (
	"context"
	"errors"
	"maps"
	"regexp"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/readback/readback"
	"github.com/readback/readback/ingest/usage"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/writer"
	"github.com/readback/readback/lineage/prov"
	"github.com/readback/readback/promotion"
)

// ObserveModels takes the credit from counted runs that called a model which their versions
// do not name. One that has its receipt gets another, which says so. Observing the same again changes nothing.
func (l *Ledger) ObserveModels(ctx context.Context, calls []usage.Call) error {
	for chunk := range slices.Chunk(calls, observeChunk) {
		if _, err := opObserveModels.Call(ctx, l.node, chunk); err != nil {
			return err
		}
	}
	return nil
}

var opObserveModels = define("observe_models", func(ctx context.Context, w *term, calls []usage.Call) (none, error) {
	return none{}, w.observeModels(ctx, calls)
})

// observeModels sorts out, outside the loop, the calls that change nothing. Those are nearly all.
func (w *term) observeModels(ctx context.Context, calls []usage.Call) error {
	byOwner := map[string][]usage.Call{}
	for _, call := range w.strangers(calls) {
		byOwner[call.TraceID] = append(byOwner[call.TraceID], call)
		if call.Run != "" {
			byOwner[string(call.Run)] = append(byOwner[string(call.Run)], call)
		}
	}
	records, err := w.RecordsOf(ctx, slices.Collect(maps.Keys(byOwner)))
	if err != nil {
		return err
	}
	found := map[readback.RunID]string{}
	w.RLock()
	for id, r := range records {
		for _, call := range slices.Concat(byOwner[string(id)], byOwner[r.TraceID]) {
			if records[call.Run] == nil {
				call.Run = "" // a span that names no known run counts for those of its trace
			}
			sender := senderOf(call.Sender, w.tokens.Committed()[call.Sender].Token)
			if mayBeClean(r) && owns(r, prov.Sighting{TraceID: call.TraceID, Run: call.Run}, sender) && usage.Undeclared(call.Model, r.Versions) {
				found[id] = call.Model
			}
		}
	}
	w.RUnlock()
	var all errgroup.Group
	all.SetLimit(writer.MaxBatch / 4)
	for id, model := range found {
		all.Go(func() error {
			_, err := submit(ctx, w, []record.Handle{record.HandleOf(id)}, func(t *tx) (none, error) { return none{}, t.noteModel(t.Run(id), model) })
			return err
		})
	}
	return all.Wait()
}

// strangers gives the calls of models that some live registration does not declare.
func (w *term) strangers(calls []usage.Call) []usage.Call {
	w.RLock()
	defer w.RUnlock()
	strange := map[string]bool{}
	return slices.DeleteFunc(slices.Clone(calls), func(call usage.Call) bool {
		if _, decided := strange[call.Model]; !decided {
			strange[call.Model] = false
			for key, r := range w.families.registrations.Committed() {
				if w.families.progress.Committed()[key].Setting.Retired == "" && usage.Undeclared(call.Model, r.Versions) {
					strange[call.Model] = true
				}
			}
		}
		return !strange[call.Model]
	})
}

// observeEarlierModels is for a run that has just joined a trace, which may have spans already.
func (w *term) observeEarlierModels(ctx context.Context, r *record.Record) error {
	if !r.TraceGiven || !mayBeClean(r) || !usage.DeclaresModels(r.Versions) {
		return nil
	}
	if err := w.SyncSpans(ctx); err != nil {
		return err
	}
	spans, err := w.Store.RunSpans(ctx, r.ID, r.TraceID)
	if problem, refused := errors.AsType[*readback.Problem](err); refused && !problem.Temporary() {
		return err
	} else if err != nil {
		w.Log.Warn("reading a trace's earlier spans", "run", r.ID, "cause", err)
		return writer.ErrStoreAway
	}
	return w.observeModels(ctx, usage.Calls(spans))
}

func mayBeClean(r *record.Record) bool {
	class := r.Class()
	return r.Counting.Ordinal != 0 && r.Counting.UndeclaredModel == "" && (class == nil || *class == promotion.Clean)
}

// modelName is what may go from a span into a receipt, which is never erased.
var modelName = regexp.MustCompile(`^\w[\w./:@+-]{0,127}$`)

func (t *tx) noteModel(r *record.Record, model string) error {
	if r == nil || !mayBeClean(r) {
		return nil
	}
	if r.Withheld() || !modelName.MatchString(model) {
		model = readback.WithheldName
	}
	next := r.Revise()
	next.Counting.UndeclaredModel = model
	return t.putEffect(next)
}
