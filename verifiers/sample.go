package verifiers

import (
	"context"
	"errors"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/verifiers/browser"
	"github.com/readback/readback/verifiers/browser/webpage"
	"github.com/readback/readback/verifiers/reading"
)

var errSampled = errors.New("only the first pages were asked for")

// Sample gives up to n replies of a contract's first source, with secrets hidden. It is for looking at a source while
// a contract is written: the replies are no evidence. If there are none, the error is a [*contract.Unresolved].
func (v *Verifier) Sample(ctx context.Context, c *contract.Contract, facts contract.Facts, n int) (replies []contract.Reply, _ error) {
	a := attempt{Verifier: v, contract: c, facts: facts, secrets: v.config.loadSecrets(c)}
	a.overhear = func(reply contract.Reply) error {
		clean, _, err := a.secrets.scrubReply(reply)
		if err != nil {
			return errEcho
		}
		if replies = append(replies, clean); len(replies) >= n {
			return errSampled
		}
		return nil
	}
	var e readback.Evidence
	err := v.WithRoom(ctx, c, func(ctx context.Context) error {
		replies = nil
		e = a.readRung(ctx, c.Sources()[0], 0, nil)
		return nil
	})
	if err == nil && len(replies) == 0 {
		err = &contract.Unresolved{Reason: e.Reason, Detail: e.Detail}
	}
	return replies, err
}

// SamplePage gives the HTML of the page that a contract's first source names, once it has settled in a browser.
// Like the browser's screenshot, it holds all that the page does.
func (v *Verifier) SamplePage(ctx context.Context, c *contract.Contract, facts contract.Facts) (html string, _ error) {
	source := c.Sources()[0]
	reads, err := source.Plan(facts, nil)
	if err != nil {
		return "", err
	}
	job := reading.Job{Source: source, Read: reads[0], Meter: new(reading.Meter)}
	visit, err := webpage.SourceOf(job).Visit(job.Read)
	if err != nil {
		return "", err
	}
	err = v.browsers.Borrow(ctx, reading.Job{Meter: job.Meter}, webpage.SourceOf(job).Confines, func(tab *browser.Tab) (err error) {
		if err := tab.Open(visit.URL); err != nil {
			return err
		}
		if err := tab.Settle(); err != nil {
			return err
		}
		html, err = tab.Page.Content()
		return err
	})
	return html, err
}
