package delivery

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/internal/present/say"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/receipts"
)

// Event is a reason to tell someone.
type Event string

// The events. A run's are in the order in which they name a message that has several.
const (
	RunChanged      Event = "run.changed"
	RunRefuted      Event = "run.refuted"
	RunUnknown      Event = "run.unknown"
	SlotsMissed     Event = "slots.missed"
	RunRecovered    Event = "run.recovered"
	DecisionChanged Event = "decision.changed"
	Trial           Event = "test"
)

// These keep a line within SMTP's 998 bytes, and a text with its link within the 4,096 that ntfy shows as a message.
const (
	maxLine      = 400
	maxLines     = 20
	maxText      = 3000
	maxPublicURL = 500
)

// Notification is one message, and a webhook's body. A leaf brings about one at most, so a retry never repeats a part.
type Notification[Data any] struct {
	Type      Event     `json:"type"`
	Timestamp time.Time `json:"timestamp"`
	// Title holds no text from an agent or a source.
	Title string `json:"title"`
	Text  string `json:"text"`
	URL   string `json:"url,omitempty"`
	Data  Data   `json:"data"`
}

// A Channel takes notifications.
type Channel struct {
	// Name is a [Destination]'s.
	Name string
	send func(ctx context.Context, id string, n Notification[any]) error
}

// Try sends a trial message, once.
func (c Channel) Try(ctx context.Context) error {
	now := time.Now().UTC()
	return c.send(ctx, fmt.Sprint("msg_test_", now.UnixNano()), Notification[any]{
		Type: Trial, Timestamp: now, Title: "Readback: test", Text: "Readback's notifications can reach you here.", Data: struct{}{},
	})
}

// ParsePublicURL checks the address under which people reach Readback, and gives it without a final slash.
func ParsePublicURL(address string) (string, error) {
	e, err := ParseEndpoint(address)
	if err != nil {
		return "", err
	}
	if u, _ := url.Parse(e.url); u.User != nil || strings.ContainsAny(e.url, "?#") || len(e.url) > maxPublicURL {
		return "", fmt.Errorf("the URL may have no user, query or fragment, and at most %d characters", maxPublicURL)
	}
	return strings.TrimRight(e.url, "/"), nil
}

// Records has the runs and the keys that leaves refer to. The ledger does.
type Records interface {
	Record(ctx context.Context, by readback.Token, id readback.RunID, wait time.Duration) (*record.Record, error)
	PublicKey(ctx context.Context, id string) (string, error)
}

// Notifier decides what is worth telling, and words it.
type Notifier struct {
	Ledger Records
	// PublicURL is where links lead; see [ParsePublicURL].
	PublicURL string
}

// To has a channel follow the log.
func (n Notifier) To(channel Channel) Destination {
	return Destination{
		Name: channel.Name, Kinds: []record.LeafKind{record.LeafReceipt, record.LeafDecision, record.LeafMissed}, GivesUp: true,
		Deliver: func(ctx context.Context, leaf record.Leaf, state []byte) ([]byte, error) {
			told, err := loadTroubles(state)
			if err != nil {
				return nil, err
			}
			message, err := n.read(ctx, leaf, told)
			if err != nil {
				return nil, fmt.Errorf("reading leaf %d: %w", leaf.Index, err)
			}
			if state, err = told.save(); err != nil {
				return nil, err
			}
			if message == nil {
				return state, errNothingToSend
			}
			return state, channel.send(ctx, MessageID(leaf), *message)
		},
	}
}

// read checks the bundle first, so that a leaf forged in the store is never sent as Readback's word.
func (n Notifier) read(ctx context.Context, leaf record.Leaf, told troubles) (*Notification[any], error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	id, err := receipts.KeyHint(leaf.Bundle)
	if err != nil {
		return nil, err
	}
	key, err := n.Ledger.PublicKey(ctx, id)
	if err != nil {
		return nil, err
	}
	switch leaf.Kind {
	case record.LeafDecision:
		d, _, err := receipts.VerifyDecision(leaf.Bundle, []byte(key))
		if err != nil {
			return nil, err
		}
		return n.ofDecision(rpc.SignedDecision{DecisionChange: d.DecisionChange, Bundle: leaf.Bundle}), nil
	case record.LeafReceipt:
		statement, err := receipts.Verify(leaf.Bundle, []byte(key))
		if err != nil {
			return nil, err
		}
		return n.ofReceipt(ctx, leaf.Index, statement, told)
	case record.LeafMissed:
		missed, err := receipts.VerifyMissed(leaf.Bundle, []byte(key))
		if err != nil {
			return nil, err
		}
		return n.ofMissed(missed, told), nil
	default:
		return nil, errors.New("it is of a kind that was not asked for")
	}
}

func (n Notifier) ofDecision(d rpc.SignedDecision) *Notification[any] {
	lines := []string{
		fmt.Sprintf("Registration %d, for the contract %s, went from %s to %s.", d.Registration, d.Contract, d.Previous, d.Decision),
		fmt.Sprintf("Runs: %d, of which %d failed and %d are unknown. The error rate is between %s and %s, and the budget is %s.",
			d.Runs, d.Failures, d.Unknown, say.Rate(d.Lower), say.Rate(d.Upper), say.Rate(d.Budget)),
	}
	if d.Retired != "" {
		lines = append(lines, "The registration is retired: "+string(d.Retired))
	}
	for _, missing := range d.Missing {
		lines = append(lines, "Missing: "+missing.Text)
	}
	return &Notification[any]{
		Type: DecisionChanged, Timestamp: d.DecidedAt, Title: fmt.Sprintf("%s: %s to %s", d.Family, d.Previous, d.Decision),
		Text: text(lines), URL: n.familyURL(d.Family), Data: d,
	}
}

func (n Notifier) familyURL(family string) string {
	return n.PublicURL + "/families/" + url.PathEscape(family)
}

// text joins as many lines as fit. Nothing within a line can start another.
func text(lines []string) string {
	var kept []string
	size := 0
	for i, line := range lines {
		line = clip(say.Plain(line), maxLine)
		if size += len(line) + 1; size > maxText || i == maxLines {
			kept = append(kept, fmt.Sprintf("… and %d more", len(lines)-i))
			break
		}
		kept = append(kept, line)
	}
	return strings.Join(kept, "\n")
}

func clip(text string, most int) string {
	if len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(text[:most], "") + "…"
}
