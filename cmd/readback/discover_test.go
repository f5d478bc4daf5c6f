package main

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func TestDiscoveredSourceGivesAVerdict(t *testing.T) {
	type lookup struct {
		Order string `json:"order"`
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "shop", Version: "1"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "get-order", Description: "One order.\nchecks: []"},
		func(_ context.Context, _ *mcp.CallToolRequest, l lookup) (*mcp.CallToolResult, lookup, error) {
			return nil, l, nil
		})
	handler := mcp.NewStreamableHTTPHandler(func(r *http.Request) *mcp.Server {
		if r.Header.Get("Authorization") != "Bearer shop-key" {
			return nil
		}
		return server
	}, nil)
	site := httptest.NewServer(handler)
	defer site.Close()
	dir := t.TempDir()
	execute := func(args ...string) string {
		out, err := os.CreateTemp(dir, "stdout")
		if err != nil {
			t.Fatal(err)
		}
		defer func(usual *os.File) { os.Stdout = usual }(os.Stdout)
		os.Stdout = out
		root := rootCommand()
		root.SetArgs(append(args, "--data", dir))
		runErr := root.ExecuteContext(t.Context())
		printed, readErr := os.ReadFile(out.Name())
		if err := errors.Join(runErr, readErr, out.Close()); err != nil {
			t.Fatalf("%v: %v\n%s", args, err, printed)
		}
		return string(printed)
	}

	sources := execute("discover", site.URL, "--header", "Authorization: Bearer shop-key")
	path := filepath.Join(dir, "order.yaml")
	text := "name: order\nparams: {order: string}\n" + sources + "checks: [{name: found, expect: get_order.order == params.order}]"
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("READBACK_SECRET_AUTHORIZATION", "Bearer shop-key")
	if got := execute("check", path, "--param", "order=A-17"); !strings.Contains(got, "VERIFIED") {
		t.Errorf("got %s", got)
	}
}
