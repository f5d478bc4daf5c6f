package tool_test

import (
	"strings"
	"testing"

	"github.com/readback/readback/verifiers/rungs"
	"github.com/readback/readback/verifiers/tool"
)

func TestOfferedSourcesAreAccepted(t *testing.T) {
	offer := tool.Offer{Rung: "webmcp", URL: "https://a.example/#/refunds"}
	for _, name := range []string{"list", "params", "in", "a-b", "a.b"} {
		offer.Tools = append(offer.Tools, tool.Descriptor{Name: name, Pin: "sha256:" + strings.Repeat("0", 64)})
	}
	const checks = "checks: [{name: c, expect: size(list_tool) + size(params_tool) + size(in_tool) + size(a_b) + size(a_b_2) > 0}]"
	if _, err := rungs.Format.Parse("c.yaml", []byte("name: c\n"+offer.Sources()+checks)); err != nil {
		t.Error(err)
	}
}
