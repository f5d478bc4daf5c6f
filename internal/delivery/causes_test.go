package delivery

import (
	"fmt"
	"testing"

	"github.com/readback/readback"
	"github.com/readback/readback/receipts"
)

func TestARunsOwnCauseAndAVerdictTakenBackAreTold(t *testing.T) {
	told := troubles{}
	unread := []receipts.Source{{Name: "s", Reason: readback.ReasonAuth}}
	for i, c := range []struct {
		p    receipts.Predicate
		want string
	}{
		{receipts.Predicate{Cause: readback.CauseAlreadyTrue}, "[run.unknown] [already_true]"},
		{receipts.Predicate{Cause: readback.CauseAlreadyTrue}, "[] [already_true]"},
		{receipts.Predicate{Supersedes: "sha256:1", Sources: unread}, "[run.unknown] [source s: auth]"},
		{receipts.Predicate{Supersedes: "sha256:2", Sources: unread}, "[run.unknown] [source s: auth]"},
		{receipts.Predicate{Supersedes: "sha256:3", Sources: unread, Review: &receipts.Review{}}, "[] [source s: auth]"},
	} {
		if got := fmt.Sprint(events(&c.p, nil, told)); got != c.want {
			t.Errorf("receipt %d gives %s, want %s", i+1, got, c.want)
		}
	}
}
