package readback_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/readback/readback/internal/testkit/must"
)

const module = "github.com/readback/readback"

// layers lists the folders from the bottom up. A package may import from its own layer and from those below it.
// It is in the layer of the nearest folder above it that is named here, and a new top folder must be given a place.
var layers = [][]string{
	{"."},
	{
		"api/rpc", "lineage/prov", "examples", "internal/present/say", "internal/wire", "internal/csvrows", "internal/parallel", "internal/testreport",
		"internal/service/views", "internal/service/authority",
	},
	{"contract", "monitors", "promotion"},
	{
		"internal/atomicfile", "internal/system",
		"internal/bus", "internal/chromium", "internal/datadir", "internal/engine", "internal/gather", "internal/sandbox", "internal/secrets",
		"internal/telemetry", "internal/service/activity", "internal/service/admission", "internal/worker/reading",
	},
	{"verifiers", "client"},
	{"ingest", "receipts", "internal/record"},
	{"lineage", "internal/writer", "internal/worker", "internal/launch", "internal/present", "internal/coding", "internal/authoring"},
	{"internal/ledger", "internal/delivery"},
	{"internal/service", "internal/backup"},
	{"api", "dashboards"},
	{"internal/server"},
	{"cmd", "deploy", "docs", "e2e", "examples/agents", "internal/demo", "internal/testkit", "internal/chromium/chromiumtest"},
}

// pure is how many of the layers do no I/O.
const pure = 3

// nearest gives the index of the group with the longest folder that holds a package, or -1.
func nearest(groups [][]string, pkg string) int {
	found, longest := -1, 0
	for i, folders := range groups {
		for _, folder := range folders {
			if strings.HasPrefix(pkg+"/", folder+"/") && len(folder) > longest {
				found, longest = i, len(folder)
			}
		}
	}
	return found
}

// imports gives what each package imports, apart from its tests. Our own packages are named from the module's root.
func imports(t *testing.T) map[string][]string {
	listing := string(must.Get(exec.CommandContext(t.Context(), "go", "list", "-f", "{{.ImportPath}} {{join .Imports ` `}}", "./...").Output()))
	all := map[string][]string{}
	for line := range strings.Lines(strings.NewReplacer(module+"/", "", module, ".").Replace(listing)) {
		names := strings.Fields(line)
		all[names[0]] = names[1:]
	}
	return all
}

func TestImportsRunOneWay(t *testing.T) {
	all := imports(t)
	if len(all["api"]) == 0 {
		t.Fatalf("the listing is %v", all)
	}
	// No rung imports another, unless it works on what that one gives: webmcp on a page, command on a snapshot, and sql on a file.
	rungs := [][]string{{"verifiers/browser", "verifiers/webmcp"}, {"verifiers/git", "verifiers/command"}, {"verifiers/file", "verifiers/sql"}}
	for _, pkg := range all["verifiers/rungs"] {
		if strings.HasPrefix(pkg, "verifiers/") && pkg != "verifiers/reading" && nearest(rungs, pkg) < 0 {
			rungs = append(rungs, []string{pkg})
		}
	}
	for pkg, imported := range all {
		layer := nearest(layers, pkg)
		if layer < 0 {
			t.Errorf("%s is in no layer", pkg)
			continue
		}
		for _, other := range imported {
			_, ours := all[other]
			switch from, to := nearest(rungs, pkg), nearest(rungs, other); {
			case !ours && layer < pure && slices.Contains([]string{"net", "os", "os/exec", "database/sql", "github.com/nats-io/nats.go"}, other):
				t.Errorf("%s is pure, but imports %s", pkg, other)
			case ours && nearest(layers, other) > layer:
				t.Errorf("%s imports %s, which is in a layer above it", pkg, other)
			case from >= 0 && to >= 0 && from != to:
				t.Errorf("%s imports another rung, %s", pkg, other)
			case other == "internal/ledger" && !slices.Contains([]string{"internal/service", "internal/backup", "internal/server"}, pkg):
				t.Errorf("%s imports the ledger; the stored types are in internal/record", pkg)
			}
		}
	}
}
