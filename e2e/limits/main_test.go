// Package limits tests what a real server does with too much: input past a limit, and more of it than there is room for.
package limits

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"encoding/binary"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/ingest/otlp"
	"github.com/readback/readback/internal/server"
	"github.com/readback/readback/internal/testkit"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/testkit/servertest"
)

var fullSize = flag.Bool("full-size", false, "flood a ledger of the default size")

func TestMain(m *testing.M) { testkit.Main(m) }

const (
	mib      = 1 << 20
	rootName = "root"
	asJSON   = "Content-Type: application/json"
	asProto  = "Content-Type: application/x-protobuf"
	asForm   = "Content-Type: application/x-www-form-urlencoded"
	inGzip   = "Content-Encoding: gzip"
)

// A rig is a server, with an admin's way to it over each transport and a contract named plain that always holds.
type rig struct {
	*servertest.Server

	name  string
	token string
	nats  *nats.Conn
	h2    *http.Transport
}

func newRig(t *testing.T, options ...func(*server.Config)) *rig {
	t.Helper()
	g := (&rig{Server: servertest.Start(t, options...)}).as(t, rootName, readback.RoleAdmin)
	g.contract(t, "plain", func(w http.ResponseWriter, _ *http.Request) { reply(w, "[1]") })
	return g
}

// as gives a new token's way to the same server.
func (g *rig) as(t *testing.T, name string, role readback.Role) *rig {
	t.Helper()
	g = &rig{Server: g.Server, name: name, token: g.Token(t, name, role).Token, h2: &http.Transport{Protocols: new(http.Protocols)}}
	g.nats = must.Get(nats.Connect(g.NATSURL, nats.UserInfo(name, g.token), nats.CustomInboxPrefix(rpc.SubjectInbox.For(name)), nats.Timeout(servertest.Patience)))
	t.Cleanup(g.nats.Close)
	g.h2.Protocols.SetUnencryptedHTTP2(true)
	t.Cleanup(g.h2.CloseIdleConnections)
	return g
}

func reply(w http.ResponseWriter, body string) {
	w.Header().Set("Content-Type", "application/json")
	_, _ = io.WriteString(w, body)
}

// contract adds one whose only source is served by the handler.
func (g *rig) contract(t *testing.T, name string, source http.HandlerFunc) {
	t.Helper()
	g.contractOn(t, name, "http: {url: '%s'}", source)
}

func (g *rig) contractOn(t *testing.T, name, rung string, source http.HandlerFunc) {
	t.Helper()
	site := httptest.NewServer(source)
	t.Cleanup(site.Close)
	g.Apply(t, fmt.Appendf(nil, "{name: %s, settle: 0s, within: 0s, sources: {s: {"+rung+"}}, checks: [{name: c, expect: size(s) > 0}]}", name, site.URL))
}

func claimJSON(contract, key, more string) string {
	return fmt.Sprintf(`{"contract":%q,"key":%q,"status":"done"%s}`, contract, key, more)
}

// An answer is in HTTP's terms, whatever the transport.
type answer struct {
	status int
	body   string
	// retry is whether the sender was told when to try again.
	retry bool
}

func (a answer) want(t *testing.T, what string, status int, cause string) {
	t.Helper()
	if a.status != status || !strings.Contains(a.body, cause) || a.retry != (status == http.StatusServiceUnavailable || status == http.StatusTooManyRequests) {
		t.Errorf("%s: got %d %.300q (retry: %t), want %d naming %q", what, a.status, a.body, a.retry, status, cause)
	}
}

func (g *rig) request(ctx context.Context, target string, body io.Reader, headers ...string) *http.Request {
	method, path, _ := strings.Cut(target, " ")
	r := must.Get(http.NewRequestWithContext(ctx, method, g.URL+path, body))
	if path != "/sign-in" {
		r.Header.Set("Authorization", "Bearer "+g.token)
	}
	r.Header.Set("Accept", "application/json, text/event-stream")
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		r.Header.Set(name, value)
	}
	return r
}

// exchange listens while it sends, as a refusal may come long before the body ends.
func exchange(r *http.Request) answer {
	conn := must.Get(new(net.Dialer).DialContext(r.Context(), "tcp", r.URL.Host))
	_ = conn.SetDeadline(time.Now().Add(2 * servertest.Patience))
	defer context.AfterFunc(r.Context(), func() { _ = conn.Close() })()
	var sending sync.WaitGroup
	defer sending.Wait()
	defer func() { _ = conn.Close() }()
	if r.Body != nil {
		defer func() { _ = r.Body.Close() }()
	}
	sending.Go(func() { _ = r.Write(conn) })
	response, err := http.ReadResponse(bufio.NewReader(conn), r)
	if err != nil {
		return answer{body: err.Error()}
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return answer{response.StatusCode, string(body), response.Header.Get("Retry-After") != ""}
}

func (g *rig) overHTTP(t *testing.T, target, body string, headers ...string) answer {
	return exchange(g.request(t.Context(), target, strings.NewReader(body), headers...))
}

func (g *rig) overNATS(subject rpc.Subject, body string) answer {
	m, err := g.nats.Request(subject.For(g.name), []byte(body), servertest.Patience)
	if err != nil {
		return answer{body: err.Error()}
	}
	status := must.Get(strconv.Atoi(m.Header.Get(rpc.HeaderStatus)))
	return answer{status, string(m.Data), m.Header.Get(rpc.HeaderRetryAfter) != ""}
}

func (g *rig) overMCP(t *testing.T, tool, arguments string) answer {
	return g.overHTTP(t, "POST /mcp", `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"`+tool+`","arguments":`+arguments+`}}`, asJSON)
}

var grpcStatuses = map[codes.Code]int{
	codes.OK: http.StatusOK, codes.InvalidArgument: http.StatusBadRequest,
	codes.ResourceExhausted: http.StatusRequestEntityTooLarge, codes.Unavailable: http.StatusServiceUnavailable,
}

// overGRPC frames the message itself, so that it can state any size and send bytes that are packed already.
func (g *rig) overGRPC(t *testing.T, packed bool, size int, message io.Reader) answer {
	prefix, headers := binary.BigEndian.AppendUint32([]byte{0}, uint32(size)), []string{"Content-Type: application/grpc", "TE: trailers"}
	if packed {
		prefix[0], headers = 1, append(headers, "Grpc-Encoding: gzip")
	}
	response, err := g.h2.RoundTrip(g.request(t.Context(), "POST "+otlp.GRPCPath, io.MultiReader(bytes.NewReader(prefix), message), headers...))
	if err != nil {
		return answer{body: err.Error()}
	}
	defer response.Body.Close()
	_, _ = io.Copy(io.Discard, response.Body)
	field := func(name string) string { return response.Header.Get(name) + response.Trailer.Get(name) }
	code, err := strconv.ParseUint(field("Grpc-Status"), 10, 32)
	if err != nil {
		return answer{body: response.Status}
	}
	got := answer{grpcStatuses[codes.Code(code)], field("Grpc-Message"), field("Grpc-Status-Details-Bin") != ""}
	if got.retry && got.status == http.StatusRequestEntityTooLarge {
		got.status = http.StatusTooManyRequests // only the delay tells them apart
	}
	return got
}

func field(number protowire.Number, content []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), content)
}

// batch is an OTLP request of one span, in a trace of its own, with a schema URL that pads it to about size.
func batch(trace, size int) string {
	return string(must.Get(servertest.ToolSpan(fmt.Sprintf("%032x", trace), "read"))) + string(field(1, field(3, bytes.Repeat([]byte("x"), size))))
}

func gzipped(text string) string {
	var packed strings.Builder
	w := gzip.NewWriter(&packed)
	must.Get(io.WriteString(w, text))
	must.Get(0, w.Close())
	return packed.String()
}

// bomb unpacks to head and then spaces, to just past a limit. After that it is damaged, so whoever reads on gives another cause.
func bomb(head string, limit int) string {
	return gzipped(head) + strings.Repeat(gzipped(strings.Repeat(" ", mib)), limit/mib+1) + "this is not gzip"
}
