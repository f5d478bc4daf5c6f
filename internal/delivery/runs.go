package delivery

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/present/say"
	"github.com/readback/readback/internal/service/views"
	"github.com/readback/readback/receipts"
)

// RunNews is the data of a notification about a run.
type RunNews struct {
	// Events has every reason for the message. The first is its type.
	Events   []Event          `json:"events"`
	Run      readback.RunID   `json:"run"`
	Contract string           `json:"contract"`
	Family   string           `json:"family"`
	Verdict  readback.Verdict `json:"verdict"`
	// Causes say what is unknown or, on recovery, what was.
	Causes []string `json:"causes,omitempty"`
	// Gaps names the watched sources whose baselines were given up, and which need checking by hand.
	Gaps []string `json:"gaps,omitempty"`
	// Change is set for a monitor's run. It has only counts if the run is withheld.
	Change *readback.Change `json:"change,omitzero"`
	// Withheld is set for a sensitive or erased run.
	Withheld bool   `json:"withheld,omitzero"`
	Receipt  string `json:"receipt"`
	Leaf     uint64 `json:"leaf"`
}

const causeMissed = "missed slots"

var headlines = map[Event]string{RunChanged: "CHANGED", RunRefuted: "REFUTED", RunUnknown: "UNKNOWN", RunRecovered: "recovered"}

// operator reads on behalf of whoever set the channel up. It has no grant.
var operator = readback.Token{Role: readback.RoleReviewer}

// ofReceipt reads the run only if the receipt may be news, which most are not.
func (n Notifier) ofReceipt(ctx context.Context, leaf uint64, statement *receipts.Statement, told troubles) (*Notification[any], error) {
	p := &statement.Predicate
	if p.Negative || p.Cause == readback.CauseIdle {
		return nil, nil
	}
	_, troubled := told[p.Contract.Name]
	if p.Verdict == readback.Verified && !troubled && p.Change == nil {
		return nil, nil
	}
	record, err := n.Ledger.Record(ctx, operator, p.Run, 0)
	if err != nil {
		return nil, err
	}
	run := views.Shareable(&record.Run)
	var change *readback.Change
	if run.Slot != nil { // any other run leaves the baseline, so the next slot tells of the same change
		change = run.Change
	}
	news := RunNews{Run: p.Run, Contract: p.Contract.Name, Family: p.Family, Verdict: p.Verdict, Receipt: statement.Digest, Leaf: leaf}
	news.Events, news.Causes = events(p, change, told)
	// A REFUTED is told once, when it is final.
	before := slices.IndexFunc(run.Receipts, func(r readback.Receipt) bool { return r.Digest == p.Supersedes })
	if p.Attempt.Retry || before >= 0 && run.Receipts[before].Verdict == readback.Refuted && !run.Receipts[before].Retry {
		news.Events = slices.DeleteFunc(news.Events, func(e Event) bool { return e == RunRefuted })
	}
	if len(news.Events) == 0 {
		return nil, nil
	}
	news.Withheld, news.Change, news.Gaps = run.Withheld(), run.Change, change.Gaps()
	var words []string
	for _, event := range news.Events {
		words = append(words, headlines[event])
	}
	return &Notification[any]{
		Type: news.Events[0], Timestamp: p.IssuedAt, Title: news.Contract + ": " + strings.Join(words, ", "),
		Text: text(explain(news, &run)), URL: n.PublicURL + "/runs/" + string(p.Run), Data: news,
	}, nil
}

// events also brings told up to date.
func events(p *receipts.Predicate, change *readback.Change, told troubles) (all []Event, causes []string) {
	// Only a first receipt moves a baseline, and a later one comes from a review of something that was told.
	first := p.Supersedes == ""
	if first && change != nil && change.Result == readback.Changed {
		all = append(all, RunChanged)
	}
	if p.Verdict == readback.Refuted {
		all = append(all, RunRefuted)
	}
	causes = unknowns(p, change)
	// Nothing recovers from a gap, so it is no standing cause, and each one is told.
	// So is each VERIFIED that Readback takes back, as somebody may have relied on it.
	takenBack := !first && p.Review == nil && p.Verdict == readback.Unknown
	if takenBack || first && (told.add(p.Contract.Name, causes, p.IssuedAt) || len(change.Gaps()) > 0) {
		return append(all, RunUnknown), causes
	}
	if before, troubled := told[p.Contract.Name]; troubled && len(causes) == 0 && readSince(p.Sources, before.At) {
		delete(told, p.Contract.Name)
		return append(all, RunRecovered), before.Causes
	}
	return all, causes
}

// unknowns names causes by the contract's own words, so they can be kept in the clear and do not differ from run to run.
func unknowns(p *receipts.Predicate, change *readback.Change) (causes []string) {
	if p.Cause != "" {
		causes = append(causes, string(p.Cause))
	}
	if p.Verdict == readback.Unknown || change != nil {
		for _, s := range slices.Concat(p.Before, p.Sources) {
			if !s.Resolved {
				causes = append(causes, fmt.Sprintf("source %s: %s", s.Name, s.Reason))
			}
		}
	}
	if change != nil {
		for _, s := range change.Sources {
			if s.Obstacle != "" && !s.Obstacle.LeavesGap() && (s.Obstacle != readback.ObstacleUnresolved || len(causes) == 0) {
				causes = append(causes, fmt.Sprintf("watch %s: %s", s.Name, s.Obstacle))
			}
		}
	}
	if len(causes) == 0 && p.Verdict == readback.Unknown {
		for _, c := range p.Checks {
			if c.Result == readback.Undecided {
				causes = append(causes, "check "+c.Name)
			}
		}
	}
	if len(causes) == 0 && (p.Verdict == readback.Unknown || change != nil && change.Result == readback.ChangeUnknown && len(change.Gaps()) == 0) {
		return []string{"no result"}
	}
	return slices.Compact(slices.Sorted(slices.Values(causes)))
}

// readSince keeps an older reading, signed late or signed again, from passing for a recovery.
func readSince(sources []receipts.Source, at time.Time) bool {
	return len(sources) > 0 && !slices.ContainsFunc(sources, func(s receipts.Source) bool { return !s.Resolved || s.ReadAt.Before(at) })
}

func explain(news RunNews, run *readback.Run) (lines []string) {
	has := func(e Event) bool { return slices.Contains(news.Events, e) }
	current := len(run.Receipts) > 0 && run.Receipts[len(run.Receipts)-1].Digest == news.Receipt
	switch {
	case news.Withheld:
		lines = append(lines, "The run is sensitive or erased, so its content is left out.")
	case run.Key != "":
		lines = append(lines, fmt.Sprintf("Run %q.", run.Key))
	}
	switch {
	case !current:
		lines = append(lines, fmt.Sprintf("It was %s, and has a newer receipt by now, which says %s.", news.Verdict, run.Receipts[len(run.Receipts)-1].Verdict))
	case has(RunRefuted) || has(RunUnknown) && news.Verdict == readback.Unknown:
		lines = append(lines, say.Summary(run))
	case len(news.Gaps) > 0 && !has(RunChanged):
		lines = append(lines, say.Change(run.Change))
	}
	if has(RunRecovered) {
		lines = append(lines, "The state is known again. What stood in the way: "+strings.Join(news.Causes, "; "))
	} else if len(news.Causes) > 0 {
		lines = append(lines, "Not established, and not told again until it recovers: "+strings.Join(news.Causes, "; "))
	}
	if has(RunChanged) && run.Change != nil {
		lines = append(lines, changeLines(run.Change)...)
	}
	return lines
}

func (n Notifier) ofMissed(m *readback.MissedSlots, told troubles) *Notification[any] {
	if !told.add(m.Contract, []string{causeMissed}, m.Last) {
		return nil
	}
	return &Notification[any]{
		Type: SlotsMissed, Timestamp: m.RecordedAt, Title: m.Contract + ": missed slots", Data: m,
		Text: fmt.Sprintf("Slots that went by without a run: %d, from %s to %s.", m.Count, m.First.Format(time.RFC3339), m.Last.Format(time.RFC3339)),
		URL:  n.familyURL(m.Family),
	}
}
