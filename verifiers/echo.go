package verifiers

import (
	"bytes"
	"math"
	"slices"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/contract/expr"
	"github.com/readback/readback/verifiers/reading"
)

// A source that echoes a secret cannot be kept as it was read, and what is kept is what is
// judged. So its scrubbed value stands only where that provably changes no result.
var errEcho = reading.Unresolvedf(readback.ReasonWrongType,
	"the answer repeats one of the contract's secrets, and hiding it could change a check's result; select less with items, or use a secret that is not also data")

// feedsOthers reports whether a source's value is used beyond this attempt's checks: in another
// source's request, which could carry a secret off, or in a comparison with another reading.
func (a *attempt) feedsOthers(source *contract.Source) bool {
	return source.AtOpening || slices.Contains(a.contract.Watched(), source.Name) || slices.ContainsFunc(a.contract.Sources(), func(other *contract.Source) bool {
		return other.MayNeed(source.Name)
	})
}

// scrubValues hides echoed secrets, and unresolves their sources if the checks can tell the difference.
func (a *attempt) scrubValues(evidence []readback.Evidence) {
	var echoing []*readback.Evidence
	for i := range evidence {
		if a.secrets.appearIn(evidence[i].Value) {
			echoing = append(echoing, &evidence[i])
		}
	}
	if echoing == nil {
		return
	}
	truth := a.contract.Judge(a.facts, evidence)
	for _, e := range echoing {
		var err error
		if e.Value, err = a.secrets.scrubJSON(e.Value); err != nil {
			a.unresolve(e, errEcho)
		}
	}
	scrubbed := a.contract.Judge(a.facts, evidence)
	same := func(x, y readback.Check) bool { return x.Result == y.Result && x.Doubt == y.Doubt }
	if truth.Verdict != scrubbed.Verdict || !slices.EqualFunc(truth.Checks, scrubbed.Checks, same) {
		for _, e := range echoing {
			a.unresolve(e, errEcho)
		}
	}
}

// page is Read.Page for a reply that may echo a secret. An expression could reshape the secret past
// recognition, so the reply is also read with it hidden, and nothing else may differ between the two.
func (s *scrubber) page(read *contract.Read, reply contract.Reply) (contract.Page, error) {
	page, err := read.Page(reply)
	if len(s.known()) == 0 {
		return page, err
	}
	clean, echoes, hideErr := s.scrubReply(reply)
	if !echoes {
		return page, err
	} else if hideErr != nil {
		return contract.Page{}, errEcho
	}
	blind, blindErr := read.Page(clean)
	if err != nil && blindErr != nil {
		return contract.Page{}, blindErr
	}
	if err != nil || blindErr != nil || page.Total != blind.Total || s.hide(page.NextURL, math.MaxInt) != blind.NextURL ||
		!s.hidesAs(page.Items, blind.Items) || !s.hidesAs(page.Cursor, blind.Cursor) {
		return contract.Page{}, errEcho
	}
	return page, nil
}

func (s *scrubber) scrubReply(reply contract.Reply) (clean contract.Reply, echoes bool, err error) {
	clean = reply
	clean.Header = reply.Header.Clone()
	for _, values := range clean.Header {
		for i, value := range values {
			values[i] = s.hide(value, math.MaxInt)
			echoes = echoes || values[i] != value
		}
	}
	if !s.appearIn(reply.Body.JSON()) {
		return clean, echoes, nil
	}
	clean.Body, err = s.scrubValue(reply.Body)
	return clean, true, err
}

func (s *scrubber) scrubValue(v expr.Value) (expr.Value, error) {
	text, err := s.scrubJSON(v.JSON())
	if err != nil {
		return expr.Value{}, err
	}
	return expr.Decode(text)
}

func (s *scrubber) hidesAs(v, want expr.Value) bool {
	hidden, err := s.scrubValue(v)
	return err == nil && bytes.Equal(hidden.JSON(), want.JSON())
}
