package receipts

import (
	"strings"
	"testing"

	"github.com/readback/readback"
)

func TestOnlyARetryLeadsToAnotherAttempt(t *testing.T) {
	retry, final := Attempts{Number: 1, Allowed: 3, Retry: true}, Attempts{Number: 1, Allowed: 3}
	for name, c := range map[string]struct {
		first, second Attempts
		subject, want string
	}{
		"the next attempt":          {retry, Attempts{Number: 2, Allowed: 3}, "another", ""},
		"the deadline":              {retry, final, "", ""},
		"after a final verdict":     {final, Attempts{Number: 2, Allowed: 3}, "another", "does not allow"},
		"one left out":              {retry, Attempts{Number: 3, Allowed: 3}, "another", "does not allow"},
		"a final verdict reopened":  {final, retry, "", "without judging a new one"},
		"another claim, unnumbered": {retry, final, "another", "another run, claim or contract"},
		"more than were allowed":    {retry, Attempts{Number: 2, Allowed: 4}, "another", "part in promotion"},
		"no first attempt":          {Attempts{Number: 2, Allowed: 3}, final, "", "judges attempt 2"},
	} {
		link, err := Link{}.Next(&Statement{Digest: "d", Predicate: Predicate{Attempt: c.first}}, 0)
		if err == nil {
			_, err = link.Next(&Statement{SubjectDigest: c.subject, Predicate: Predicate{Attempt: c.second, Supersedes: "d"}}, 1)
		}
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}

func TestAFinalVerdictLeavesNoRetry(t *testing.T) {
	for name, alter := range map[string]func(*Predicate){
		"":              func(*Predicate) {},
		"the last":      func(p *Predicate) { p.Attempt.Number = 3 },
		"VERIFIED":      func(p *Predicate) { p.Verdict = readback.Verified },
		"an effect":     func(p *Predicate) { p.Effects.ForbiddenSeen = true },
		"a review":      func(p *Predicate) { p.Review = &Review{Action: readback.ReviewOverturn} },
		"with no claim": func(p *Predicate) { p.Claim = nil },
	} {
		p := Predicate{Run: "r", Verdict: readback.Refuted, Claim: &Claim{}, Attempt: Attempts{Number: 1, Allowed: 3, Retry: true}}
		if alter(&p); (p.validate() == nil) != (name == "") {
			t.Errorf("%q: %v", name, p.validate())
		}
	}
}
