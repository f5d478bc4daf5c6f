package otlp

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/service/activity"
	"github.com/readback/readback/lineage/prov"
)

// refuse gives err back, once the ledger knows that the sender's spans are lost. A batch that the sender is told to send again is not.
func (s *Receiver) refuse(ctx context.Context, sender readback.Token, err error) error {
	if problem, ok := errors.AsType[*readback.Problem](err); !ok || !problem.Final() {
		return err
	}
	if failure := s.noteLoss(ctx, sender); failure != nil {
		return failure
	}
	return err
}

func (s *Receiver) noteLoss(ctx context.Context, sender readback.Token) error {
	if s.Lost == nil {
		return nil
	}
	if err := s.Lost(ctx, sender); err != nil {
		return spansNotKept(ctx, "record that spans were refused", err)
	}
	return nil
}

// stillIgnored holds the ignored effects against the runs again, since the batch's claims may have opened theirs.
func (s *Receiver) stillIgnored(ctx context.Context, batch *batchResult) ([]prov.Ignored, error) {
	if len(batch.claims) == 0 {
		return batch.ignored, nil
	}
	sightings := make([]prov.Sighting, len(batch.ignored))
	for i, ignored := range batch.ignored {
		sightings[i] = ignored.Sighting
	}
	return s.observe(ctx, sightings)
}

// remarkOnIgnored names the first span for each way of going astray.
func remarkOnIgnored(ctx context.Context, all []prov.Ignored) (remarks []string) {
	said := map[prov.Astray]bool{}
	for _, ignored := range all {
		if !said[ignored.Why] {
			said[ignored.Why] = true
			// The cause is part of the format, which is all that the rejected list shows.
			format := "span %s shows the forbidden effect %.100q, which was ignored: " + string(ignored.Why)
			remarks = append(remarks, listed(ctx, format, ignored.Sighting.SpanID, ignored.Sighting.Effect))
		}
	}
	return remarks
}

// listed gives a remark on a batch that was kept. The first of a call goes on the rejected list too, as few exporters show a reply.
func listed(ctx context.Context, format string, args ...any) string {
	if call := activity.CallOf(ctx); call != nil {
		if _, earlier := call.Outcome(); earlier == nil {
			call.Refuse(readback.Problemf(http.StatusUnprocessableEntity, format, args...))
		}
	}
	return fmt.Sprintf(format, args...)
}
