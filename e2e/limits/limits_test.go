package limits

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/ingest"
	"github.com/readback/readback/ingest/otlp"
	"github.com/readback/readback/internal/server"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/testkit/servertest"
	"github.com/readback/readback/receipts/pack"
)

// inTransit is more than the buffers between a sender and a reader on one machine can hold.
const inTransit = 48 * mib

var spaces = bytes.Repeat([]byte(" "), 32<<10)

// endless gives spaces for ever, and counts them.
type endless struct{ given atomic.Int64 }

func (e *endless) Read(p []byte) (int, error) {
	n := copy(p, spaces)
	e.given.Add(int64(n))
	return n, nil
}

func (e *endless) wantReadTo(t *testing.T, what string, limit int64) {
	t.Helper()
	if given := e.given.Load(); given > limit+inTransit {
		t.Errorf("%s: %d MiB were read, and the limit is %d", what, given/mib, limit/mib)
	}
}

// The parts take turns: together they would spend the memory that batches share, and get 503.
func TestInputPastALimit(t *testing.T) {
	t.Parallel()
	files := t.TempDir()
	g := newRig(t, func(c *server.Config) { c.Verifiers.FileRoots = []string{files} })
	t.Run("bodies", g.largeBodies)
	t.Run("gzip", g.gzipBombs)
	t.Run("fields", g.largeFields)
	t.Run("batches", g.crowdedBatches)
	t.Run("contracts", g.largeContracts)
	t.Run("sources", g.largeSources)
	t.Run("files", func(t *testing.T) { g.largeFiles(t, files) })
	t.Run("runs", g.crowdedRuns)
	t.Run("spans", g.crowdedSpans)
	t.Run("large trace", g.largeTrace)
	t.Run("import", g.largeImports)
	t.Run("packs", g.packBombs)
	g.overHTTP(t, "POST /v1/claims?wait=1m", claimJSON("plain", "afterwards", "")).want(t, "a good claim", 200, "VERIFIED")
}

func (g *rig) largeBodies(t *testing.T) {
	for _, c := range []struct {
		path, kind string
		limit      int64
	}{
		{"/v1/runs", asJSON, 1},
		{"/v1/claims", asJSON, 1},
		{"/v1/contracts", asJSON, 1},
		{"/v1/registrations", asJSON, 1},
		{"/mcp", asJSON, 1},
		{"/sign-in", asForm, 4},
		{"/v1/traces", asProto, 64},
		{"/api/v1/lineage/batch", asJSON, 64},
	} {
		for _, stated := range []int64{-1, 1 << 40} {
			what, body := fmt.Sprint(c.path, " of the stated size ", stated), new(endless)
			r := g.request(t.Context(), "POST "+c.path, body, c.kind)
			r.ContentLength = stated
			exchange(r).want(t, what, 413, fmt.Sprint(c.limit, " MiB"))
			if stated > 0 {
				body.wantReadTo(t, what, 0)
			}
			body.wantReadTo(t, what, c.limit*mib)
		}
	}
	message := new(endless)
	g.overGRPC(t, false, 64*mib+1, message).want(t, "gRPC", 413, "64 MiB")
	message.wantReadTo(t, "gRPC", 0)
	whole := batch(1, 0)
	g.overGRPC(t, false, len(whole)+1, strings.NewReader(whole)).want(t, "a gRPC message that is cut short", 400, "EOF")

	g.overHTTP(t, "GET /v1/stats", "", "X-Padding: "+strings.Repeat("x", 40<<10)).want(t, "large headers", 431, "")
	for _, subject := range []rpc.Subject{rpc.SubjectOpen, rpc.SubjectClaims, rpc.SubjectEffects, rpc.SubjectRuns} {
		g.overNATS(subject, "{}"+strings.Repeat(" ", mib)).want(t, string(subject), 413, "1 MiB")
	}
	if err := g.nats.Publish(rpc.SubjectSpans.For(rootName), make([]byte, 8*mib+1)); !errors.Is(err, nats.ErrMaxPayload) {
		t.Errorf("a NATS message over 8 MiB: %v", err)
	}
}

func (g *rig) gzipBombs(t *testing.T) {
	packed := bomb("[", ingest.MaxBatch)
	g.overHTTP(t, "POST /v1/traces", packed, asJSON, inGzip).want(t, "OTLP/HTTP", 413, "64 MiB")
	g.overHTTP(t, "POST /api/v1/lineage", packed, asJSON, inGzip).want(t, "OpenLineage", 413, "64 MiB")
	g.overGRPC(t, true, len(packed), strings.NewReader(packed)).want(t, "gRPC", 413, "64 MiB")
	// Nothing else is unpacked at all.
	g.overHTTP(t, "POST /v1/claims", packed, asJSON, inGzip).want(t, "a claim", 400, "JSON")
	g.overNATS(rpc.SubjectSpans, packed).want(t, "spans over NATS", 400, "OTLP")
}

func listOf(n int, format string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = strings.ReplaceAll(format, "#", fmt.Sprint(i))
	}
	return strings.Join(items, ",")
}

func nested(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

func (g *rig) largeFields(t *testing.T) {
	for cause, c := range map[string]struct {
		limit int
		claim func(n int) string
	}{
		"key is 513 bytes": {512, func(n int) string { return claimJSON("plain", strings.Repeat("k", n), "") }},
		"versions.m is 513 bytes": {512, func(n int) string {
			return claimJSON("plain", "long", `,"versions":{"m":"`+strings.Repeat("v", n)+`"}`)
		}},
		"the limit is 32": {32, func(n int) string { return claimJSON("plain", "many", `,"versions":{`+listOf(n, `"v#":"1"`)+`}`) }},
		"200":             {200, func(n int) string { return claimJSON("plain", "deep", `,"output":{"a":`+nested(n-1)+`}`) }},
	} {
		past := c.claim(c.limit + 1)
		g.overHTTP(t, "POST /v1/claims", past).want(t, "HTTP", 422, cause)
		g.overNATS(rpc.SubjectClaims, past).want(t, "NATS", 422, cause)
		// Over MCP an opening and its claim are two calls.
		tool, arguments := "open_run", strings.Replace(past, `,"status":"done"`, "", 1)
		if _, output, has := strings.Cut(past, `"output"`); has {
			tool, arguments = "submit_claim", `{"run":"00000000-0000-4000-8000-000000000000","status":"done","output"`+output
		}
		refusal := g.overMCP(t, tool, arguments)
		refusal.want(t, "MCP", 200, cause)
		refusal.want(t, "MCP", 200, `"isError":true`)
		g.overHTTP(t, "POST /v1/claims?wait=1m", c.claim(c.limit)).want(t, "at the limit of "+cause, 200, "VERIFIED")
	}
	deepest := claimJSON("plain", "deepest", `,"output":{"a":`+nested(400_000)+`}`)
	g.overHTTP(t, "POST /v1/claims", deepest).want(t, "a megabyte of brackets", 400, "depth")
	g.overMCP(t, "submit_claim", deepest).want(t, "a megabyte of brackets over MCP", 400, "")
}

func (g *rig) crowdedBatches(t *testing.T) {
	inScope := func(spans []byte) string { return string(field(1, field(2, spans))) }
	for cause, body := range map[string]string{
		"500000 spans":       inScope(bytes.Repeat(field(2, nil), 500_001)),
		"5000000 attributes": inScope(field(2, bytes.Repeat(field(9, nil), 5_000_001))),
	} {
		g.overHTTP(t, "POST /v1/traces", body, asProto).want(t, "HTTP", 413, cause)
		if len(body) < 8*mib {
			g.overGRPC(t, false, len(body), strings.NewReader(body)).want(t, "gRPC", 413, cause)
			g.overNATS(rpc.SubjectSpans, body).want(t, "NATS", 413, cause)
		}
	}
	g.overHTTP(t, "POST /v1/traces", `{"resourceSpans":`+nested(201)+`}`, asJSON).want(t, "deep JSON", 400, "200")

	g.overHTTP(t, "POST /api/v1/lineage/batch", "["+listOf(10_001, "{}")+"]", asJSON).want(t, "events", 413, "10000 events")
	event := `{"eventTime":"2026-01-01T00:00:00Z","eventType":"START","producer":"urn:p","schemaURL":"urn:s","job":{"namespace":"n","name":"j"},` +
		`"run":{"runId":"00000000-0000-4000-8000-000000000001"},"inputs":[` + listOf(100_001, `{"namespace":"n","name":"d#"}`) + `]}`
	g.overHTTP(t, "POST /api/v1/lineage", event, asJSON).want(t, "edges", 413, "100000")
}

func (g *rig) largeContracts(t *testing.T) {
	const source, check = "s0: {http: {url: 'https://a.example/'}}", "{name: c, expect: s0 == 1}"
	contract := func(sources, checks, more string) string {
		return "{name: large, sources: {" + sources + "}, checks: [" + checks + "], " + more + "}"
	}
	// Each level is ten of the one before, so twelve would be a million million.
	aliases := "a0: &a0 x"
	for i := 1; i <= 12; i++ {
		aliases += fmt.Sprintf(", a%d: &a%d [%s]", i, i, listOf(10, fmt.Sprint("*a", i-1, " ")))
	}
	posting := func(body string) string {
		return "s0: {http: {url: 'https://a.example/', method: POST, body: " + body + "}}"
	}
	longCheck := func(size int) string { return `{name: c#, expect: "s0 == '` + strings.Repeat("x", size) + `'"}` }
	for _, c := range [][2]string{
		{contract(posting("{"+aliases+"}"), check, ""), "aliases expanded"},
		{contract(posting("{a: "+nested(201)+"}"), check, ""), "200 levels"},
		{contract(listOf(101, "s#: {http: {url: 'https://a.example/'}}"), check, ""), "100 sources"},
		{contract(source, listOf(201, "{name: c#, expect: s0 == 1}"), ""), "200 checks"},
		{contract(source, check, "params: {"+listOf(201, "p#: int")+"}"), "200 entries"},
		{contract(source, check, "forbid: ["+listOf(1001, "e#")+"]"), "1000 entries"},
		{contract(source, check, "allow: [{operation: o, origin: 'https://a.example', object: x, quota: 201}]"), "more than 200"},
		{contract(source, listOf(1, longCheck(8<<10)), ""), "8192 bytes"},
		{contract(source, listOf(17, longCheck(8000)), ""), "131072 bytes"},
	} {
		g.overHTTP(t, "POST /v1/contracts", c[0]).want(t, "a contract", 422, c[1])
	}
}

func (g *rig) largeSources(t *testing.T) {
	packed, unpacked := bomb("[", 32*mib), new(endless)
	bombing := func(kind string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", kind)
			w.Header().Set("Content-Encoding", "gzip")
			_, _ = io.WriteString(w, packed)
		}
	}
	g.contract(t, "gzip", bombing("application/json"))
	g.contractOn(t, "document", "browser: {url: '%s', render: false, items: {css: li}, fields: {a: {css: b}}}", bombing("text/html"))
	g.contractOn(t, "mcp", "mcp: {url: '%s', tool: list, pin: 'sha256:"+strings.Repeat("0", 64)+"'}", bombing("application/json"))
	g.contract(t, "endless", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, "[")
		_, _ = io.Copy(w, unpacked)
	})
	for _, name := range []string{"gzip", "document", "mcp", "endless"} {
		claim := readback.ClaimRequest{Status: readback.StatusDone, Opening: readback.Opening{Contract: name, Key: "k"}}
		run := g.Finished(t, must.Get(g.Admin.Claim(t.Context(), claim, 0)).ID)
		if s := run.Sources[0]; *run.Verdict != readback.Unknown || s.Reason != readback.ReasonTooLarge || !strings.Contains(s.Detail, "32 MiB") {
			t.Errorf("%s: %s, %s: %s", name, run.Verdict, s.Reason, s.Detail)
		}
	}
	unpacked.wantReadTo(t, "an endless page", 32*mib)
}

func (g *rig) largeImports(t *testing.T) {
	for what, file := range map[string]string{
		"a JSON resource":  bomb(`{"resourceSpans":[{"schemaUrl":"`, ingest.MaxBatch),
		"a protobuf frame": gzipped("\x7f\x00\x00\x00"),
	} {
		if _, err := otlp.Import(t.Context(), g.Admin.SendSpans, strings.NewReader(file), func(int) {}); err == nil || !strings.Contains(err.Error(), "64 MiB") {
			t.Errorf("%s: %v", what, err)
		}
	}
}

func (g *rig) packBombs(t *testing.T) {
	claim := readback.ClaimRequest{Status: readback.StatusDone, Opening: readback.Opening{Contract: "plain", Key: "packed"}}
	run := must.Get(g.Admin.Claim(t.Context(), claim, servertest.Patience))
	file := must.Get(g.Admin.Bytes(t.Context(), http.MethodGet, client.RunPath(run.ID, "/pack"), nil))
	trust := pack.Trust{Key: must.Get(g.Admin.Bytes(t.Context(), http.MethodGet, "/v1/public-key", nil))}
	must.Get(pack.Verify(file, trust))

	// The added member says that it unpacks to 3 GiB, and is no deflate stream: unpacking it would give another cause.
	var edited bytes.Buffer
	archive := zip.NewWriter(&edited)
	for _, member := range must.Get(zip.NewReader(bytes.NewReader(file), int64(len(file)))).File {
		must.Get(0, archive.Copy(member))
	}
	must.Get(must.Get(archive.CreateRaw(&zip.FileHeader{Name: "zeros", Method: zip.Deflate, CompressedSize64: 1, UncompressedSize64: 3 << 30})).Write([]byte{0xff}))
	must.Get(0, archive.Close())
	if _, err := pack.Verify(edited.Bytes(), trust); err == nil || !strings.Contains(err.Error(), "zeros is compressed") {
		t.Errorf("got %v", err)
	}
}
