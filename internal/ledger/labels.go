package ledger

import (
	"context"
	"fmt"
	"slices"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/service/authority"
)

// labelChunk is how many runs are fetched at once for their labels.
const labelChunk = 128

type labelRequest struct {
	By     readback.Token
	Labels []rpc.Label
}

// runLabels is the labels of one run, by their index in the request.
type runLabels struct {
	run     readback.RunID
	indexes []int
}

// Label keeps valid labels, or none if one of them is refused.
func (l *Ledger) Label(ctx context.Context, by readback.Token, labels []rpc.Label) (rpc.LabelCounts, error) {
	return opLabel.Call(ctx, l.node, labelRequest{by, labels})
}

// The runs may not fit one journal message, so all are checked before any is changed.
// Only erasure removes a choice, so the second pass finds all that the first did.
var opLabel = define("label", func(ctx context.Context, w *term, req labelRequest) (counts rpc.LabelCounts, _ error) {
	groups := req.byRun()
	if err := w.eachGroup(ctx, groups, req.check); err != nil {
		return counts, err
	}
	err := w.eachGroup(ctx, groups, func(t *tx, g runLabels) error { return req.apply(t, g, &counts) })
	if err != nil {
		return rpc.LabelCounts{}, err // the loop may still be counting
	}
	return counts, nil
})

func (req labelRequest) byRun() (groups []runLabels) {
	at := map[readback.RunID]int{}
	for i, label := range req.Labels {
		if _, seen := at[label.Run]; !seen {
			at[label.Run], groups = len(groups), append(groups, runLabels{run: label.Run})
		}
		g := &groups[at[label.Run]]
		g.indexes = append(g.indexes, i)
	}
	return groups
}

// eachGroup visits the groups in the loop, in as many commands as they need.
func (w *term) eachGroup(ctx context.Context, groups []runLabels, visit func(*tx, runLabels) error) error {
	for len(groups) > 0 {
		chunk := groups[:min(len(groups), labelChunk)]
		handles := make([]record.Handle, len(chunk))
		for i, g := range chunk {
			handles[i] = record.HandleOf(g.run)
		}
		done, err := submit(ctx, w, handles, func(t *tx) (done int, err error) {
			for ; done < len(chunk) && !t.Full() && err == nil; done++ {
				err = visit(t, chunk[done])
			}
			return done, err
		})
		if err != nil {
			return err
		}
		groups = groups[done:]
	}
	return nil
}

func (req labelRequest) check(t *tx, g runLabels) error {
	r, first := t.Run(g.run), g.indexes[0]
	if r == nil {
		return req.Labels[first].Blame(first, fmt.Errorf("there is no run %s", g.run))
	}
	if err := authority.RequireOutsider(req.By, &r.Run); err != nil {
		return req.Labels[first].Blame(first, err)
	}
	if err := authority.RequireContent(req.By, &r.Run); err != nil {
		return req.Labels[first].Blame(first, err)
	}
	for _, i := range g.indexes {
		if label := req.Labels[i]; choiceIndex(r, label.Key) < 0 {
			return label.Blame(i, fmt.Errorf("run %s has no choice with the key %q", r.ID, label.Key))
		}
	}
	return t.admit(newWork, req.By, req.By.Name, 0)
}

func (req labelRequest) apply(t *tx, g runLabels, counts *rpc.LabelCounts) error {
	old := t.Run(g.run)
	if old.Erased { // since it was checked
		return errErased(old)
	}
	r := old.Revise()
	r.Choices = slices.Clone(old.Choices)
	for _, i := range g.indexes {
		label := req.Labels[i]
		choice := &r.Choices[choiceIndex(r, label.Key)]
		switch {
		case choice.Correct == nil:
			counts.Added++
		case *choice.Correct == *label.Correct:
			counts.Unchanged++
			continue
		case *label.Correct:
			counts.KeptWrong++
			continue
		default:
			counts.Worsened++
		}
		choice.Correct, choice.LabelledBy = label.Correct, req.By.Name
	}
	if slices.Equal(old.Choices, r.Choices) {
		return nil
	}
	if err := t.putRun(r); err != nil {
		return err
	}
	for i, choice := range r.Choices {
		if was := old.Choices[i]; was != choice {
			t.families.countLabel(r, choice, was.Correct == nil)
		}
	}
	return nil
}
