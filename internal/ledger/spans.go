package ledger

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/record/spanblock"
	"github.com/readback/readback/internal/writer"
	"github.com/readback/readback/lineage/prov"
)

// KeepSpans returns once the journal has the spans. The store has them after [Ledger.SyncSpans].
func (l *Ledger) KeepSpans(ctx context.Context, spans []prov.Span) error {
	blocks, err := spanblock.Encode(spans)
	for len(blocks) > 0 && err == nil {
		n, size := 1, len(blocks[0])
		for ; n < len(blocks) && size+len(blocks[n]) <= writer.MaxSpanBlock; n++ {
			size += len(blocks[n])
		}
		if size <= writer.MaxSpanBlock {
			_, err = opKeepSpans.Call(ctx, l.node, spanBlocks{spans[0].Sender, blocks[:n]})
		} else { // one span of megabytes, which no message could hold
			err = l.Store.InsertSpanBlocks(ctx, []spanblock.Block{{Received: l.Clock.Now(), Data: blocks[0]}})
		}
		blocks = blocks[n:]
	}
	return err
}

type spanBlocks struct {
	Sender string
	Blocks [][]byte
}

var opKeepSpans = define("keep_spans", func(ctx context.Context, w *term, sent spanBlocks) (none, error) {
	// A capability's spans count against its run's opener.
	if id, is := readback.CapabilityRun(sent.Sender); is {
		sent.Sender = ""
		if r := w.InMemory(id); r != nil {
			sent.Sender = r.OpenedBy
		}
	}
	return none{}, w.KeepSpans(ctx, sent.Sender, sent.Blocks)
})

// SyncSpans is [Ledger.Sync] for a query that reads only spans.
func (l *Ledger) SyncSpans(ctx context.Context) error {
	_, err := opSyncSpans.Call(ctx, l.node, none{})
	return err
}

var opSyncSpans = define("sync_spans", func(ctx context.Context, w *term, _ none) (none, error) { return none{}, w.SyncSpans(ctx) })

// account is [Store.Account], of every span that has been acknowledged.
func (w *term) account(ctx context.Context, run readback.RunID, traceID string) ([]record.SpanGroup, error) {
	if err := w.SyncSpans(ctx); err != nil {
		return nil, err
	}
	return w.Store.Account(ctx, run, traceID)
}

// WithholdSpans reduces, in place, the spans of sensitive and erased runs to their ids, their times and
// the effects that can refute a run: those that they state, and those that some contract forbids.
// Those of erased runs lose their effects too, so [Ledger.Observe] comes first.
func (l *Ledger) WithholdSpans(ctx context.Context, spans []prov.Span) error {
	if some, err := opWithholds.Call(ctx, l.node, none{}); err != nil || !some {
		return err
	}
	for chunk := range slices.Chunk(spans, observeChunk) {
		var q spanQuestion
		for i := range chunk {
			q.Owners = append(q.Owners, chunk[i].TraceID, string(chunk[i].Run))
			q.Effects = append(q.Effects, chunk[i].Effects()...)
			if name := chunk[i].Name; chunk[i].Effect == "" && !strings.Contains(name, " ") {
				q.Names = append(q.Names, name)
			}
		}
		slices.Sort(q.Owners)
		slices.Sort(q.Effects)
		slices.Sort(q.Names)
		answer, err := opWithheld.Call(ctx, l.node, spanQuestion{slices.Compact(q.Owners), slices.Compact(q.Effects), slices.Compact(q.Names)})
		if err != nil {
			return err
		}
		for i, s := range chunk {
			owner := string(s.Run)
			if _, exists := answer.Withheld[owner]; !exists {
				owner = s.TraceID
			}
			if answer.Erased[owner] {
				s.Effect, s.OtherEffects, s.Stated = "", nil, nil
			}
			if answer.Withheld[owner] {
				chunk[i] = outlineSpan(s, answer.Forbidden)
				// The name may be a forbidden tool's, which keeps its run from VERIFIED.
				if answer.Resembling[s.Name] && !answer.Erased[owner] {
					chunk[i].Name = s.Name
				}
			}
		}
	}
	return nil
}

// Erased tells which of the ids are those of erased runs.
func (l *Ledger) Erased(ctx context.Context, ids []string) (map[string]bool, error) {
	erased := map[string]bool{}
	if some, err := opWithholds.Call(ctx, l.node, none{}); err != nil || !some {
		return erased, err
	}
	for chunk := range slices.Chunk(ids, observeChunk) {
		answer, err := opWithheld.Call(ctx, l.node, spanQuestion{Owners: chunk})
		if err != nil {
			return nil, err
		}
		maps.Copy(erased, answer.Erased)
	}
	return erased, nil
}

func outlineSpan(s prov.Span, forbidden map[string]bool) prov.Span {
	o := prov.Span{
		TraceID: s.TraceID, SpanID: s.SpanID, ParentID: s.ParentID, Name: readback.WithheldName,
		Start: s.Start, End: s.End, Error: s.Error, Sender: s.Sender, Run: s.Run, Stated: s.Stated, Declared: s.LineageOutline(),
	}
	o.Attributes = maps.Clone(s.Attributes)
	maps.DeleteFunc(o.Attributes, func(key, _ string) bool {
		return key != prov.AttrGap && key != prov.AttrRemoteParent && (key != prov.AttrEffect || len(s.Stated) == 0)
	})
	kept := slices.DeleteFunc(slices.Clone(s.Effects()), func(e string) bool { return !forbidden[e] && !slices.Contains(s.Stated, e) })
	if len(kept) > 0 {
		o.Effect, o.OtherEffects = kept[0], kept[1:]
	}
	return o
}

// opWithholds spares an installation with no such runs all lookups.
var opWithholds = defineQuery("withholds", func(w *term, _ none) (bool, error) {
	return w.SealedWith() != "" || w.erasures.Committed()[""].Ordered > 0, nil
})

// A spanQuestion names run ids and trace ids as Owners.
type spanQuestion struct{ Owners, Effects, Names []string }

// A spanAnswer has an entry in Withheld for each owner that exists.
type spanAnswer struct{ Withheld, Erased, Forbidden, Resembling map[string]bool }

var opWithheld = define("withheld", func(ctx context.Context, w *term, q spanQuestion) (spanAnswer, error) {
	answer := spanAnswer{map[string]bool{}, map[string]bool{}, map[string]bool{}, map[string]bool{}}
	records, err := w.RecordsOf(ctx, q.Owners)
	if err != nil {
		return answer, err
	}
	// A trace is withheld if any of its runs is sensitive, or all of them are erased.
	sensitive, live := map[string]bool{}, map[string]bool{}
	for _, r := range records {
		sensitive[r.TraceID], live[r.TraceID] = sensitive[r.TraceID] || r.Sensitive, live[r.TraceID] || !r.Erased
		answer.Withheld[string(r.ID)], answer.Withheld[r.TraceID] = r.Withheld(), sensitive[r.TraceID] || !live[r.TraceID]
		answer.Erased[string(r.ID)], answer.Erased[r.TraceID] = r.Erased, !live[r.TraceID]
	}
	w.RLock()
	defer w.RUnlock()
	for _, effect := range q.Effects {
		for _, c := range w.contracts.versions.Committed() {
			answer.Forbidden[effect] = answer.Forbidden[effect] || c.Body.Forbids(effect)
		}
	}
	for _, name := range q.Names {
		for _, c := range w.contracts.versions.Committed() {
			answer.Resembling[name] = answer.Resembling[name] || c.compiled().Resembles(name)
		}
	}
	return answer, nil
})
