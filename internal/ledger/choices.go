package ledger

import (
	"context"
	"reflect"
	"slices"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/service/authority"
)

// maxChoices bounds a record, which is rewritten whole.
const maxChoices = 256

type choiceRequest struct {
	By     readback.Token
	Run    readback.RunID
	Choice readback.ChoiceRequest
}

// Choose answers a valid typed choice, and keeps it.
func (l *Ledger) Choose(ctx context.Context, by readback.Token, id readback.RunID, choice readback.ChoiceRequest) (readback.Choice, error) {
	return opChoose.Call(ctx, l.node, choiceRequest{by, id, choice})
}

var opChoose = define("choose", func(ctx context.Context, w *term, req choiceRequest) (readback.Choice, error) {
	return submit(ctx, w, []record.Handle{record.HandleOf(req.Run)}, func(t *tx) (readback.Choice, error) { return t.choose(req) })
})

func choiceIndex(r *record.Record, key string) int {
	return slices.IndexFunc(r.Choices, func(c readback.Choice) bool { return c.Key == key })
}

func (t *tx) choose(req choiceRequest) (choice readback.Choice, _ error) {
	r := t.Run(req.Run)
	if r == nil || !authority.CanRead(req.By, &r.Run) {
		return choice, authority.NoSuchRun(req.By, req.Run)
	}
	if !authority.SpeaksFor(req.By, &r.Run) {
		return choice, readback.Forbiddenf("run %s is for agent %q to make choices in, not %q", r.ID, r.Agent, req.By.Name)
	}
	over := !r.TakesClaim(t.Now)
	if i := choiceIndex(r, req.Choice.Key); i >= 0 {
		choice = r.Choices[i]
		switch {
		case !reflect.DeepEqual(choice.ChoiceRequest, req.Choice):
			return choice, readback.Conflictf("run %s already has a different choice with the key %q; a new step needs a new key", r.ID, choice.Key)
		case choice.Answer != readback.AnswerAct:
		case over:
			choice.Answer, choice.Why = readback.AnswerEscalate, "the run is over"
		default: // an old answer must not outlast what earned it
			t.families.answer(t.Tx, r, &choice)
		}
		return choice, nil
	}
	if over {
		return choice, readback.Conflictf("run %s has been claimed or has passed its deadline, and takes no more choices", r.ID)
	}
	if len(r.Choices) >= maxChoices {
		return choice, readback.TooLargef("run %s has %d choices, which is the limit", r.ID, readback.Ours(maxChoices))
	}
	if err := t.admit(newWork, req.By, r.OpenedBy, len(r.Bytes())); err != nil {
		return choice, err
	}
	choice = readback.Choice{ChoiceRequest: req.Choice, By: req.By.Name, At: t.Now}
	t.families.answer(t.Tx, r, &choice)
	next := r.Revise()
	next.Choices = append(slices.Clip(r.Choices), choice)
	return choice, t.putRun(next)
}
