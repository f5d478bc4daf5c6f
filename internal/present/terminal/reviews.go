package terminal

import (
	"fmt"
	"io"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/internal/present/say"
)

// Reviewed writes where a run stands after a review.
func Reviewed(w io.Writer, r readback.Run) {
	if r.Rereading() {
		fmt.Fprintf(w, "The run is being read again. Until that ends it stays %s.\n", r.Verdict)
		return
	}
	Verdict(w, r)
}

func reviews(w io.Writer, r readback.Run) {
	if len(r.Reviews) == 0 {
		return
	}
	t := section(w, "Reviews")
	for _, review := range r.Reviews {
		outcome := "under way"
		if review.Issued > 0 {
			outcome = r.Receipts[review.Issued-1].Verdict.String()
		}
		t.Row(review.Action, "by "+say.Reviewer(review), say.Instant(review.At), fmt.Sprintf("%s → %s", r.Receipts[review.Reviewed-1].Verdict, outcome), say.Clip(review.Note, shownValue))
	}
	t.End()
	for _, review := range r.Reviews {
		if len(review.EarlierSources) > 0 {
			Sources(w, fmt.Sprintf("Read earlier, for receipt %d", review.Reviewed), review.EarlierSources, shownValue)
			Checks(w, review.EarlierChecks)
		}
	}
}

// ReviewQueue writes each pile of runs that wait for a reviewer.
func ReviewQueue(w io.Writer, queue rpc.ReviewQueue) {
	if queue.Verified.Waiting+queue.FalseDone.Waiting == 0 && len(queue.Unknown) == 0 {
		fmt.Fprintln(w, "Nothing waits for a review.")
	}
	pile(w, "VERIFIED, at random", queue.Verified)
	pile(w, "False done", queue.FalseDone)
	for _, p := range queue.Unknown {
		pile(w, "UNKNOWN ("+p.Cause+")", p)
	}
	if queue.ForOthers > 0 {
		fmt.Fprintf(w, "\nLeft out: %d that need a grant which this token lacks, or that it opened or worked on.\n", queue.ForOthers)
		fmt.Fprintln(w, "Nobody reviews their own work. To make a token for a reviewer:\n  readback tokens create NAME --role reviewer")
	}
}

func pile(w io.Writer, title string, p rpc.Pile) {
	if p.Waiting == 0 {
		return
	}
	heading := fmt.Sprintf("%s: %d of %d", title, len(p.Runs), p.Waiting)
	if p.AtLeast {
		heading += " or more"
	}
	t := section(w, heading)
	defer t.End()
	for _, r := range p.Runs {
		t.Row(r.ID, r.OpenedAt, r.Family, say.Clip(r.Key, 40), r.Agent, say.Digest(r.Receipt))
	}
}
