package cluster

import (
	"net/http"
	"net/url"
	"testing"

	"github.com/readback/readback/internal/testkit/assistant"
	"github.com/readback/readback/internal/testkit/pagetest"
)

func (s *site) connectionsAreShared(t *testing.T) {
	writer, follower := s.roles(t)
	a := assistant.New(t, writer.admin)
	step := func(at *member, status int, take func() assistant.Reply) assistant.Reply {
		t.Helper()
		a.At = at.admin
		reply := take()
		if reply.Status != status {
			t.Fatalf("got %d, want %d: %s", reply.Status, status, reply.Body)
		}
		return reply
	}
	code := a.Code(pagetest.Visit(t, follower.admin), "agent", "refund", "open_run")
	first := step(writer, http.StatusOK, func() assistant.Reply { return a.Redeem(code, nil) })
	second := step(follower, http.StatusOK, func() assistant.Reply { return a.Refresh(first.Refresh) })
	for _, m := range s.servers {
		step(m, http.StatusOK, func() assistant.Reply { return a.ListTools(second.Access) })
	}
	step(follower, http.StatusOK, func() assistant.Reply { return a.Post("/oauth/revoke", url.Values{"token": {second.Refresh}}, nil) })
	for _, m := range s.servers {
		step(m, http.StatusUnauthorized, func() assistant.Reply { return a.ListTools(second.Access) })
	}
}
