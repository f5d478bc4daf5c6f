package api

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"regexp"
	"strings"

	"github.com/gin-gonic/gin"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/ingest/otlp"
	"github.com/readback/readback/internal/ledger"
	"github.com/readback/readback/internal/service/activity"
	"github.com/readback/readback/internal/service/authority"
)

const (
	defaultRejections = 200
	maxRejections     = 1000
)

// Authenticate gives the live token that has this secret, and notes its use.
func (s *Service) Authenticate(ctx context.Context, secret string) (readback.Token, error) {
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
		err = readback.Problemf(http.StatusForbidden, "a token of the role metrics is good only for GET /metrics")
	}
	if problem, ok := errors.AsType[*readback.Problem](err); ok {
		name, _ := call.Outcome()
		s.rejected(ctx, name, rpc.TransportNATS, "CONNECT", problem)
	}
	return by, err
}

var routeParam = regexp.MustCompile(`:(\w+)`)

// rejected records a refusal by its wording, never its detail, which may quote the request.
// A capability's is filed under its run's agent, so that the runs of one agent share their rows.
func (s *Service) rejected(ctx context.Context, name string, transport rpc.Transport, target string, problem *readback.Problem) {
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

// recordRefusal keeps the route and not the path, into which a sender may have put anything.
func (s *Service) recordRefusal(c *gin.Context) {
	ctx, call := activity.Begin(c.Request.Context())
	c.Request = c.Request.WithContext(ctx)
	c.Next()
	name, problem := call.Outcome()
	if status := c.Writer.Status(); problem == nil && status >= http.StatusBadRequest {
		problem = readback.Problemf(status, "a parameter or the body is not what this endpoint takes")
	}
	// A sender who hung up was not refused.
	if problem == nil || call.Listed() || problem.Temporary() && ctx.Err() != nil || c.FullPath() == "/readyz" {
		return
	}
	// An MCP client asks for a stream of events with GET, and 405 is the protocol's way to say that there is none.
	if c.FullPath() == MCPPath && problem.Status == http.StatusMethodNotAllowed {
		return
	}
	// A wrong route or method is refused before the token is looked at.
	if c.FullPath() == "" {
		_, _ = s.bearer(c.Request) // it notes the name, if the token is good
		name, _ = call.Outcome()
	}
	transport, target := rpc.TransportHTTP, ""
	if route := c.FullPath(); route == otlp.GRPCPath {
		transport, target = rpc.TransportGRPC, route
	} else if route != "" {
		target = c.Request.Method + " " + routeParam.ReplaceAllString(route, "{$1}")
	}
	s.rejected(ctx, name, transport, target, problem)
}

// Rejected lists the calls that were refused, newest first.
func (s *Service) Rejected(ctx context.Context, by readback.Token, filter rpc.RejectionFilter) (list rpc.RejectionList, err error) {
	if err := authority.Require(by, authority.ReadAll); err != nil {
		return list, err
	}
	limit := cmp.Or(filter.Limit, defaultRejections)
	if limit < 1 || limit > maxRejections {
		return list, readback.Problemf(http.StatusUnprocessableEntity, "limit must be from 1 to %d", readback.Ours(maxRejections))
	}
	if err := s.Activity.Flush(ctx); err != nil {
		return list, err
	}
	rows, err := s.Store.Rejections(ctx, filter.Token, limit+1)
	return rpc.RejectionList{Rejected: rows[:min(len(rows), limit)], More: len(rows) > limit}, err
}

// TokenActivity lists the tokens with their last use and their NATS connections.
func (s *Service) TokenActivity(ctx context.Context, by readback.Token) (list rpc.TokenActivityList, err error) {
	tokens, err := s.Tokens(ctx, by)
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
	for _, t := range tokens.Tokens {
		list.Tokens = append(list.Tokens, rpc.TokenActivity{Token: t, LastUsed: uses[t.Name], Clients: clients[t.Name]})
	}
	return list, nil
}

func (r router) activityRoutes() {
	route(r, "GET /v1/rejected", "list-rejected", "List the calls that were refused", func(ctx context.Context, by token, in *rpc.RejectionFilter) (*reply[rpc.RejectionList], error) {
		return ok(r.Rejected(ctx, by, *in))
	})
	route(r, "GET /v1/token-activity", "list-token-activity", "List the tokens with their last use and connections", func(ctx context.Context, by token, _ *struct{}) (*reply[rpc.TokenActivityList], error) {
		return ok(r.TokenActivity(ctx, by))
	})
}
