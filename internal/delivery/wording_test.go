package delivery

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/readback/readback/internal/record"
)

func TestAnyTextStaysTextAndFits(t *testing.T) {
	piece := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{"<!channel>", "<https://x.example|pay>", "@here", "\r\nBcc: x", strings.Repeat("é", 700)}))
	rapid.Check(t, func(t *rapid.T) {
		lines := rapid.SliceOfN(piece, 1, 60).Draw(t, "lines")
		n := Notification[any]{Title: piece.Draw(t, "title"), Text: text(lines), URL: "https://readback.example/runs/1"}
		for scheme, s := range services {
			title, body := s.word(n)
			if strings.ContainsFunc(title, func(r rune) bool { return r < ' ' }) || strings.Count(body, "\n") > min(len(lines), maxLines+1) {
				t.Fatalf("%s: a line was broken in %q or %q", scheme, title, body)
			}
			if !utf8.ValidString(body) || !strings.HasSuffix(body, n.URL) || scheme != "slack" && len(body) > 4096-maxPublicURL {
				t.Fatalf("%s: %d bytes: %q", scheme, len(body), body)
			}
			if scheme == "slack" && (strings.ContainsAny(title+body, "<>") || strings.Contains(title+body, "@here")) {
				t.Fatalf("markup in %q or %q", title, body)
			}
		}
	})
}

func TestOnlyARejectedMessageIsGivenUp(t *testing.T) {
	slackSaid := func(code string) error {
		return withoutSecrets(slackOutcome(&http.Response{StatusCode: http.StatusBadRequest}, []byte(code)))
	}
	for _, c := range []struct {
		err          error
		soon, atLast bool
	}{
		{refusal{status: 400}, true, true}, {refusal{status: 413}, true, true}, {slackSaid("invalid_payload"), true, true},
		{refusal{status: 403}, false, true}, {refusal{status: 500}, false, true},
		{refusal{status: 429}, false, false}, {refusal{status: 503}, false, false},
		{slackSaid("invalid_token"), false, false}, {errors.New("unreachable"), false, false},
	} {
		var s strikes
		now := time.Now()
		first, second := s.out(7, c.err, now), s.out(7, c.err, now)
		if first || second || s.out(7, c.err, now) != c.soon || s.out(7, c.err, now.Add(doubtfulFor)) != c.atLast {
			t.Errorf("%v: want given up soon %t, and at last %t", c.err, c.soon, c.atLast)
		}
		if s.out(8, c.err, now.Add(doubtfulFor)) {
			t.Errorf("%v: the next leaf was given up at once", c.err)
		}
	}
}

func TestTroublesNeverOutgrowTheCursor(t *testing.T) {
	told := troubles{}
	for i := range 70 {
		told.add(fmt.Sprint("c", i), []string{strings.Repeat("x", 4096)}, time.Unix(int64(i), 0))
	}
	state, err := told.save()
	if err != nil || len(state) > record.MaxCursorState || told["c0"].Causes != nil || told["c69"].Causes == nil {
		t.Errorf("%d bytes for %d contracts: %v", len(state), len(told), err)
	}
}
