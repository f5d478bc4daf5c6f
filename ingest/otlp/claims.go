package otlp

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"golang.org/x/sync/errgroup"

	"github.com/readback/readback"
	"github.com/readback/readback/ingest"
	"github.com/readback/readback/internal/service/activity"
	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/lineage/prov"
)

const (
	maxSpanClaim = 1 << 20
	// claimsAtOnce lets a batch's claims share writes of the journal.
	claimsAtOnce   = 32
	namedRefusals  = 10
	attrClaimState = prov.AttrClaim + "status"
	// attrWholeClaim is no way to claim, but what is sent under it is a claim's content all the same.
	attrWholeClaim = "readback.claim"
)

// A spanClaim is the claim that a span makes, or why it is refused.
type spanClaim struct {
	span    string
	request readback.ClaimRequest
	refusal *readback.Problem
}

// IsClaimAttribute reports whether an attribute is part of a claim.
func IsClaimAttribute(key string) bool {
	return strings.HasPrefix(key, prov.AttrClaim) || key == attrWholeClaim
}

// claimOf reads the attributes as sent, as none of a claim's content outlives redaction.
func claimOf(sent attributes, span *prov.Span) (claim spanClaim, found bool) {
	if !slices.ContainsFunc(sent, func(a attribute) bool { return IsClaimAttribute(a.key) }) {
		return claim, false
	}
	claim.span = span.SpanID
	request, err := claimRequest(sent)
	switch {
	case err != nil:
		claim.refusal = readback.Problemf(http.StatusUnprocessableEntity, "%v", err).Worded("a span's readback.claim attributes are not a claim")
	case request.Contract != "":
		request.TraceID = span.TraceID
	case request.Run == "":
		request.Run = span.Run
	}
	claim.request = request
	return claim, true
}

// claimRequest goes by way of JSON, so that a span is held to the rules of any other claim.
func claimRequest(sent attributes) (none readback.ClaimRequest, _ error) {
	fields := map[string]any{}
	flattened := map[string]map[string]any{}
	for _, a := range sent {
		if !IsClaimAttribute(a.key) {
			continue
		}
		name := strings.TrimPrefix(a.key, prov.AttrClaim)
		key, value := a.key, a.value()
		into, given := fields, value.AsRaw()
		switch field, member, flat := strings.Cut(name, "."); {
		case name == "status" || name == "run" || name == "contract" || name == "key":
			given = value.AsString()
		case name == "attempt":
		case field != "params" && field != "versions" && field != "output":
			return none, fmt.Errorf("%.100q is unknown; a claim has status, attempt, run, contract, key, params, versions and output", key)
		case flat:
			if flattened[field] == nil {
				flattened[field] = map[string]any{}
			}
			if into, name = flattened[field], member; field == "versions" {
				given = value.AsString()
			}
		case value.Type() == pcommon.ValueTypeStr:
			text := jsontext.Value(value.Str())
			if !text.IsValid() {
				return none, fmt.Errorf("%s is not valid JSON; if the SDK cut it short, raise OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT", key)
			}
			given = text
		}
		if _, twice := into[name]; twice {
			return none, fmt.Errorf("%.100q is given twice", key)
		}
		into[name] = given
	}
	for field, members := range flattened {
		if _, whole := fields[field]; whole {
			return none, fmt.Errorf("%s%s is given both whole and by its fields", prov.AttrClaim, field)
		}
		fields[field] = members
	}
	body, err := wire.Marshal(fields)
	if err != nil {
		return none, err
	}
	if len(body) > maxSpanClaim {
		return none, fmt.Errorf("the claim is over %d MiB", maxSpanClaim>>20)
	}
	return ingest.Decode[readback.ClaimRequest](body)
}

// keepClaims makes a batch's claims, and words those that were refused. Claims that name a run alike keep their order.
func (s *Receiver) keepClaims(ctx context.Context, sender readback.Token, claims []spanClaim) (remarks []string, _ error) {
	if len(claims) == 0 || s.Claim == nil {
		return nil, nil
	}
	byRun := map[[3]string][]*spanClaim{}
	for i := range claims {
		if c := &claims[i]; c.refusal == nil {
			run := [3]string{string(c.request.Run), c.request.Contract, c.request.Key}
			byRun[run] = append(byRun[run], c)
		}
	}
	// A fault stops no other run's claims: one contract's backlog must not hold up the rest.
	var group errgroup.Group
	group.SetLimit(claimsAtOnce)
	for _, inOrder := range byRun {
		group.Go(func() error {
			for _, c := range inOrder {
				_, err := s.Claim(ctx, sender, c.request)
				if problem, ok := errors.AsType[*readback.Problem](err); ok && problem.Final() {
					c.refusal = problem
				} else if err != nil {
					return err
				}
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return nil, spansNotKept(ctx, "keep the spans' claims", err)
	}
	refused := 0
	for _, c := range claims {
		if c.refusal == nil {
			continue
		}
		if refused++; refused == 1 {
			activity.CallOf(ctx).Refuse(c.refusal)
		}
		if refused <= namedRefusals {
			remarks = append(remarks, fmt.Sprintf("the claim of span %s was refused (%d): %s", c.span, c.refusal.Status, clip(c.refusal.Detail, maxAttributeValue)))
		}
	}
	if refused > namedRefusals {
		remarks = append(remarks, fmt.Sprintf("%d more claims were refused", refused-namedRefusals))
	}
	return remarks, nil
}
