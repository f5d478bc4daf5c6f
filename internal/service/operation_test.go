package service

import (
	"context"
	"testing"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/service/authority"
)

func TestAnOperationIsClosedToWhomItDoesNotName(t *testing.T) {
	narrowed := func(tool readback.Tool) token {
		return token{Role: readback.RoleAdmin, Scope: readback.Scope{Tools: []readback.Tool{tool}}}
	}
	capability := authority.Capability("run")
	for name, c := range map[string]struct {
		who  who
		by   token
		runs bool
	}{
		"a role with the action":      {who{action: authority.ReadAll}, token{Role: readback.RoleReviewer}, true},
		"a role without it":           {who{action: authority.ReadAll}, token{Role: readback.RoleAgent}, false},
		"a worker":                    {anyToken, token{Role: readback.RoleWorker}, false},
		"a capability":                {anyToken, capability, false},
		"a capability that is let in": {runReaders, capability, true},
		"a narrowed token":            {anyToken, narrowed(readback.ToolOpenRun), false},
		"one that has the tool":       {who{tool: readback.ToolOpenRun}, narrowed(readback.ToolOpenRun), true},
		"one that has another":        {who{tool: readback.ToolOpenRun}, narrowed(readback.ToolSearchRuns), false},
	} {
		op := operation[struct{}, bool]{who: c.who, do: func(context.Context, *Service, token, struct{}) (bool, error) { return true, nil }}
		if ran, err := op.Call(t.Context(), nil, c.by, struct{}{}); ran != c.runs || (err == nil) != c.runs {
			t.Errorf("%s: it ran: %t, with the error %v", name, ran, err)
		}
	}
}

func TestTheTableNamesEachThingOnce(t *testing.T) {
	taken := map[string]bool{}
	for _, e := range Endpoints() {
		for _, name := range []string{e.Name, e.Route, string(e.Subject)} {
			if name != "" && taken[name] {
				t.Errorf("%s is declared twice", name)
			}
			taken[name] = true
		}
	}
	for _, name := range authority.Tools() {
		if _, offered := catalog[name]; !offered {
			t.Errorf("no operation offers the tool %s", name)
		}
	}
}
