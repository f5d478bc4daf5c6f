package audit

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"

	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/receipts"
)

// History gives a registration and all its decisions as they were signed, and not the server's word beside that.
func (s Server) History(ctx context.Context, family string, number int) (rpc.History, error) {
	path := fmt.Sprintf("/v1/families/%s/registrations/%d", url.PathEscape(family), number)
	h, err := client.Get[rpc.History](ctx, s.API, path)
	for err == nil && h.NextDecisions != 0 {
		var older rpc.History
		older, err = client.Get[rpc.History](ctx, s.API, fmt.Sprintf("%s?decisions_before=%d", path, h.NextDecisions))
		h.Decisions, h.NextDecisions = append(h.Decisions, older.Decisions...), older.NextDecisions
	}
	if err != nil {
		return rpc.History{}, err
	}
	open, err := s.leafOpener(ctx, family)
	if err != nil {
		return rpc.History{}, err
	}
	signed, err := open(h.Registration.Leaf, h.Bundle)
	if err != nil || signed.Registration == nil {
		return rpc.History{}, errors.Join(errors.New("the registration does not verify"), err)
	}
	h.Registration = *signed.Registration
	for i, d := range h.Decisions {
		if signed, err = open(d.Leaf, d.Bundle); err != nil || signed.Decision == nil {
			return rpc.History{}, errors.Join(errors.New("a decision does not verify"), err)
		}
		h.Decisions[i].DecisionChange = signed.Decision.DecisionChange
	}
	return h, nil
}

// Leaf gives the bundle of a family's registration or decision, once its signature holds.
func (s Server) Leaf(ctx context.Context, family string, index uint64) ([]byte, error) {
	page, err := client.Get[receipts.Page](ctx, s.API, fmt.Sprintf("/v1/log/leaves?from=%d&to=%d", index, index+1))
	if err != nil {
		return nil, err
	}
	if len(page.Leaves) != 1 {
		return nil, fmt.Errorf("the server has lost leaf %d; run `readback audit`", index)
	}
	open, err := s.leafOpener(ctx, family)
	if err != nil {
		return nil, err
	}
	if _, err = open(index, page.Leaves[0]); err != nil {
		return nil, err
	}
	return page.Leaves[0], nil
}

// leafOpener gives a function that checks a family's registration or decision under the server's keys.
func (s Server) leafOpener(ctx context.Context, family string) (func(uint64, json.RawMessage) (receipts.Leaf, error), error) {
	keys, err := s.keys(ctx)
	return func(index uint64, bundle json.RawMessage) (receipts.Leaf, error) {
		leaf, err := keys.OpenLeaf(index, bundle)
		switch {
		case err != nil:
			return leaf, fmt.Errorf("leaf %d: %w", index, err)
		case leaf.Registration != nil && leaf.Registration.Family == family, leaf.Decision != nil && leaf.Decision.Family == family:
			return leaf, nil
		}
		return leaf, fmt.Errorf("leaf %d is no registration or decision of %q; --registration lists those", index, family)
	}, err
}
