package service

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/internal/ledger"
	"github.com/readback/readback/internal/service/activity"
	"github.com/readback/readback/internal/service/authority"
)

const (
	defaultRejections = 200
	maxRejections     = 1000
)

// Authenticate is [Service.AuthenticateForMCP] for everywhere else, where a connection's token is no good.
func (s *Service) Authenticate(ctx context.Context, secret string) (readback.Token, error) {
	by, err := s.AuthenticateForMCP(ctx, secret)
	if by.Connected() {
		return readback.Token{}, readback.Unauthenticatedf("a token that was got by OAuth is good only at /mcp")
	}
	return by, err
}

// AuthenticateForMCP gives the live token that has this secret, and notes its use.
func (s *Service) AuthenticateForMCP(ctx context.Context, secret string) (readback.Token, error) {
	by, err := s.Ledger.Authenticate(ctx, secret)
	if ended, ok := errors.AsType[*ledger.EndedError](err); ok {
		activity.CallOf(ctx).From(ended.Token)
	} else if err == nil {
		activity.CallOf(ctx).From(by.Name)
		s.Activity.Used(by)
	}
	return by, err
}

// AdmitToNATS is Authenticate for a NATS login, whose refusal it records.
func (s *Service) AdmitToNATS(ctx context.Context, secret string) (readback.Token, error) {
	ctx, call := activity.Begin(ctx)
	by, err := s.Authenticate(ctx, secret)
	if err == nil && by.Role == readback.RoleMetrics {
		err = readback.Forbiddenf("a token of the role metrics is good only for GET /metrics")
	}
	if problem, ok := errors.AsType[*readback.Problem](err); ok {
		name, _ := call.Outcome()
		s.RecordRefusal(ctx, name, rpc.TransportNATS, "CONNECT", problem)
	}
	return by, err
}

// RecordRefusal records a refusal by its wording, never its detail, which may quote the request.
// A capability's is filed under its run's agent, so that the runs of one agent share their rows.
func (s *Service) RecordRefusal(ctx context.Context, name string, transport rpc.Transport, target string, problem *readback.Problem) {
	refusal := rpc.Refusal{Token: name, Transport: transport, Target: target, Status: problem.Status, Cause: problem.Wording}
	if refusal.Cause == "" || refusal.Cause == "…" {
		refusal.Cause = http.StatusText(problem.Status)
	}
	if id, is := readback.CapabilityRun(name); is {
		refusal.Token, refusal.Capability = "", true
		refusal.Target = strings.ReplaceAll(target, name, readback.CapabilityName("{id}"))
		// A server that is turning work away takes none on to say whose it was.
		if !problem.Temporary() {
			if r, err := s.Ledger.Record(context.WithoutCancel(ctx), authority.Capability(id), id, 0); err == nil {
				refusal.Token = r.Agent
			}
		}
	}
	s.Activity.Refused(refusal)
	activity.CallOf(ctx).List()
}

// ListRejected lists the calls that were refused, newest first.
var ListRejected = declare(operation[rpc.RejectionFilter, rpc.RejectionList]{
	name: "list-rejected", summary: "List the calls that were refused",
	who:   who{action: authority.ReadAll},
	route: "GET /v1/rejected",
	do: func(ctx context.Context, s *Service, _ token, in rpc.RejectionFilter) (list rpc.RejectionList, err error) {
		limit := cmp.Or(in.Limit, defaultRejections)
		if limit < 1 || limit > maxRejections {
			return list, readback.Invalidf("limit must be from 1 to %d", readback.Ours(maxRejections))
		}
		if err := s.Activity.Flush(ctx); err != nil {
			return list, err
		}
		rows, err := s.Store.Rejections(ctx, in.Token, limit+1)
		return rpc.RejectionList{Rejected: rows[:min(len(rows), limit)], More: len(rows) > limit}, err
	},
})

// ListTokenActivity lists the tokens with their last use and their NATS connections.
var ListTokenActivity = declare(operation[struct{}, rpc.TokenActivityList]{
	name: "list-token-activity", summary: "List the tokens with their last use and connections",
	who:   who{action: authority.ManageTokens},
	route: "GET /v1/token-activity",
	do: func(ctx context.Context, s *Service, _ token, _ struct{}) (list rpc.TokenActivityList, err error) {
		tokens, err := s.Ledger.Tokens(ctx)
		if err != nil {
			return list, err
		}
		if err := s.Activity.Flush(ctx); err != nil {
			return list, err
		}
		uses, err := s.Store.TokenUses(ctx)
		if err != nil {
			return list, err
		}
		var clients map[string][]rpc.NATSClient
		if list.SeesClients = s.Clients != nil; list.SeesClients {
			if clients, err = s.Clients(); err != nil {
				return list, err
			}
		}
		for _, t := range tokens {
			list.Tokens = append(list.Tokens, rpc.TokenActivity{Token: t, LastUsed: uses[t.Name], Clients: clients[t.Name]})
		}
		return list, nil
	},
})
