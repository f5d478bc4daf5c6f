package otlp_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/binary"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"go.opentelemetry.io/collector/pdata/ptrace"
	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/readback/readback"
	"github.com/readback/readback/ingest"
	"github.com/readback/readback/ingest/otlp"
	"github.com/readback/readback/lineage/prov"
)

func requestWith(name string, spanIDs ...string) *collector.ExportTraceServiceRequest {
	scope := new(tracepb.ScopeSpans)
	for _, id := range spanIDs {
		scope.Spans = append(scope.Spans, &tracepb.Span{TraceId: []byte("0123456789abcdef"), SpanId: []byte(id), Name: name, Kind: tracepb.Span_SPAN_KIND_CLIENT})
	}
	return &collector.ExportTraceServiceRequest{ResourceSpans: []*tracepb.ResourceSpans{{ScopeSpans: []*tracepb.ScopeSpans{scope}}}}
}

type countingStore struct {
	otlp.Store

	spans atomic.Int64
	away  atomic.Bool
}

func (s *countingStore) InsertSpans(_ context.Context, spans []prov.Span) error {
	if s.away.Load() {
		return errors.New("away")
	}
	s.spans.Add(int64(len(spans)))
	return nil
}

func TestGRPC(t *testing.T) {
	var store countingStore
	server := httptest.NewUnstartedServer(otlp.NewReceiver(&store, nil, nil).GRPC(func(r *http.Request) (readback.Token, error) {
		if role := r.Header.Get("Authorization"); role != "" {
			return readback.Token{Name: "a", Role: readback.Role(role)}, nil
		}
		return readback.Token{}, readback.Problemf(http.StatusUnauthorized, "no token")
	}))
	server.Config.Protocols = new(http.Protocols)
	server.Config.Protocols.SetUnencryptedHTTP2(true)
	server.Start()
	defer server.Close()
	conn, err := grpc.NewClient(server.Listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = conn.Close() }()
	export := func(role readback.Role, request *collector.ExportTraceServiceRequest, want codes.Code) (*collector.ExportTracePartialSuccess, []any) {
		t.Helper()
		ctx := metadata.AppendToOutgoingContext(t.Context(), "authorization", string(role))
		reply, err := collector.NewTraceServiceClient(conn).Export(ctx, request, grpc.UseCompressor("gzip"))
		if status.Code(err) != want {
			t.Fatalf("got %v, want %v", err, want)
		}
		return reply.GetPartialSuccess(), status.Convert(err).Details()
	}
	good := requestWith("x", "12345678")
	if partial, _ := export(readback.RoleAgent, good, codes.OK); partial != nil {
		t.Errorf("a full success has %v", partial)
	}
	if partial, _ := export(readback.RoleAgent, requestWith("x", "12345678", "", "short"), codes.OK); partial.GetRejectedSpans() != 2 {
		t.Errorf("got %v, want 2 rejected", partial)
	}
	export("", good, codes.Unauthenticated)
	export(readback.RoleReviewer, good, codes.PermissionDenied)
	if _, details := export(readback.RoleAgent, requestWith(strings.Repeat("x", ingest.MaxBatch), "12345678"), codes.ResourceExhausted); len(details) > 0 {
		t.Errorf("a batch that can never fit has %v", details)
	}
	store.away.Store(true)
	if _, details := export(readback.RoleAgent, good, codes.Unavailable); len(details) != 1 || details[0].(*errdetails.RetryInfo).GetRetryDelay().GetSeconds() != 1 {
		t.Errorf("got %v, want a delay", details)
	}
	if n := store.spans.Load(); n != 2 {
		t.Errorf("%d spans were kept, want 2", n)
	}
}

func TestSavedForms(t *testing.T) {
	request := requestWith("x", "12345678")
	binaryForm, _ := proto.Marshal(request)
	flawed, _ := proto.Marshal(requestWith("x", "short"))
	frame := func(request []byte) string {
		return string(binary.BigEndian.AppendUint32(nil, uint32(len(request)))) + string(request)
	}
	framed := frame(binaryForm)
	text := protojson.MarshalOptions{}.Format(request)
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, _ = packer.Write([]byte(text))
	_ = packer.Close()
	tempo := strings.NewReplacer("resourceSpans", "batches", "scopeSpans", "instrumentationLibrarySpans").Replace(text)
	for file, want := range map[string]int{
		text: 1, "\ufeff" + text: 1, "[" + text + "," + text + "]": 2, text + "\r\n" + text + "\n\n": 2, tempo: 1, `{"trace":` + text + "}": 1,
		string(binaryForm): 1, framed + framed: 2, packed.String(): 1,
		text[:len(text)-1]: -1, framed[:len(framed)-1]: -1, packed.String()[:packed.Len()-4]: -1, "name,id\n": -1, frame(flawed): -1,
	} {
		var spans int
		err := otlp.ReadSaved(strings.NewReader(file), func(traces ptrace.Traces, flaws otlp.Flaws) error {
			if flaws.Dropped > 0 {
				return errors.New(flaws.First)
			}
			if id := traces.ResourceSpans().At(0).ScopeSpans().At(0).Spans().At(0).SpanID().String(); id != "3132333435363738" {
				t.Errorf("%q: span %s", file, id)
			}
			spans += traces.SpanCount()
			return nil
		})
		if (err != nil) != (want < 0) || err == nil && spans != want {
			t.Errorf("%q: %d spans, %v; want %d", file, spans, err, want)
		}
	}
}
