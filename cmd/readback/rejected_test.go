package main

import (
	"fmt"
	"net/http/httptest"
	"os/exec"
	"slices"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/demo/world"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/testkit/servertest"
)

func TestOnlyRealRefusalsAreListed(t *testing.T) {
	t.Parallel()
	site := httptest.NewServer(world.New())
	t.Cleanup(site.Close)
	s := servertest.Start(t)
	s.Apply(t, world.RefundContract(site.URL, 0, 0))
	agent := s.Token(t, "bot", readback.RoleAgent)
	command := func(args ...string) *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), "readback", args...)
		cmd.Env = append(environment(t, t.TempDir()), "READBACK_URL="+s.URL, "READBACK_TOKEN="+agent.Token)
		return cmd
	}
	listed := func(want ...string) {
		t.Helper()
		list, err := client.Get[rpc.RejectionList](t.Context(), s.Admin, "/v1/rejected")
		must.OK(t, err)
		var got []string
		for _, r := range list.Rejected {
			got = append(got, fmt.Sprintf("%s %s %d: %s", r.Token, r.Target, r.Status, r.Cause))
		}
		if slices.Sort(got); !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	run := command("exec", "refund", "--param=order=o", "--param=cents=1", "--param=currency=usd", "--param=customer=c", "--", "/bin/sh", "-c", ":")
	if out, _ := run.CombinedOutput(); run.ProcessState.ExitCode() != 1 {
		t.Fatalf("work that was not done is not refuted: %s", out)
	}
	listed()

	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), &mcp.CommandTransport{Command: command("mcp")}, nil)
	must.OK(t, err)
	defer session.Close()
	for _, tool := range []string{"review_run", "PRIVATE"} {
		if _, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: tool}); err == nil {
			t.Errorf("%s was not refused", tool)
		}
	}
	listed("bot POST /mcp 404: there is no tool …", "bot POST /mcp review_run 403: token … has the role agent, which may not review runs or label choices")
}
