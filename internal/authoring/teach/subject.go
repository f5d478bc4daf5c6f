package teach

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/internal/authoring/draft"
	"github.com/readback/readback/verifiers"
)

// A Reading is the sources of a contract, and what was read from them.
type Reading struct {
	// Document is YAML with the key sources.
	Document []byte
	Evidence []readback.Evidence
	// Addresses are the operator's, which Document may name.
	Addresses contract.Deployment
	// Types has the params whose type is not for the demonstration to say.
	Types map[string]string
}

// A Reader reads what a task changes, each time that it is called.
type Reader func(context.Context) (Reading, error)

// FromAddress reads the source that a Drafter writes. A list that is still empty is drafted once it has a row.
func FromAddress(d *draft.Drafter, addresses contract.Deployment) Reader {
	var last *draft.Draft
	return func(ctx context.Context) (_ Reading, err error) {
		var now draft.Draft
		if last == nil {
			now, err = d.Draft(ctx)
		} else {
			now, err = d.Again(ctx, *last)
		}
		if err != nil {
			return Reading{}, err
		}
		if now.Doubt != "" && !now.Empty {
			return Reading{}, fmt.Errorf("the source could not be confirmed: %s\nSave it with `readback draft`, settle that in the file, and teach from the file", now.Doubt)
		}
		last = &now
		text := draft.Comments(slices.Concat(now.ToDo, now.Secrets)) + now.YAML
		return Reading{Document: []byte(text), Evidence: []readback.Evidence{now.Evidence}, Addresses: addresses}, usable(now.Evidence)
	}
}

// FromFile reads the sources of a file: a draft, or a contract whose checks are yet to be written.
func FromFile(v *verifiers.Verifier, addresses contract.Deployment, text []byte, params map[string]string) (Reader, error) {
	if err := contract.CheckSyntax(text); err != nil {
		return nil, err
	}
	doc, err := parseDocument(text)
	if err != nil {
		return nil, err
	}
	if doc.get("checks") != nil || doc.get("faults") != nil || doc.get("watch") != nil {
		return nil, errors.New("the file has checks, faults or a watch already, which teach would replace; give it a copy without them")
	}
	types := doc.paramTypes()
	c, facts, err := doc.unchecked(addresses, params)
	if err != nil {
		return nil, err
	}
	for name := range params {
		if types[name] == "" && !slices.Contains(c.UnusedParams(), name) {
			types[name] = "string" // a request would send another type differently
		}
	}
	return func(ctx context.Context) (Reading, error) {
		r := Reading{Document: text, Evidence: v.Read(ctx, c, facts), Addresses: addresses, Types: types}
		for _, e := range r.Evidence {
			if err := usable(e); err != nil {
				return r, errors.Join(context.Cause(ctx), err)
			}
		}
		return r, nil
	}, nil
}

// usable refuses evidence in which a difference would show nothing.
func usable(e readback.Evidence) error {
	switch {
	case !e.Resolved:
		return fmt.Errorf("%s is unresolved (%s): %s", e.Name, e.Reason, e.Detail)
	case bytes.HasPrefix(e.Value, []byte("[")) && !e.Whole.Proven():
		return fmt.Errorf("%s is not known to have all of its rows: %s", e.Name, e.Unproven)
	case bytes.Contains(e.Value, []byte(verifiers.Redacted)):
		return fmt.Errorf("%s repeats a secret, so its readings cannot be compared; leave that out with `items` or, if a part of the address was taken for a secret and is none, give it as a --param", e.Name)
	}
	return nil
}
