package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/ingest/otlp"
)

const mebibyte = 1 << 20

// A flood is many senders of one token, who each send again as soon as they are answered.
type flood struct {
	name, what string
	senders    int
	connect    connectFlood
}

type (
	floodSender  = func(ctx context.Context, n int64) error
	connectFlood = func(context.Context, *stage) (send floodSender, disconnect func(), err error)
)

var floods = []flood{
	{"openings", "openings with 900 KB of params, never claimed", 64, floodOverHTTP("/v1/runs", floodOpenings(900_000), "")},
	{"open-runs", "small openings, never claimed", 256, floodOverHTTP("/v1/runs", floodOpenings(0), "")},
	{"claims", "small claims over HTTP", 256, floodOverHTTP("/v1/claims", floodClaims("quick", 0), "")},
	{"large-claims", "900 KiB claims, source hung", 512, floodOverHTTP("/v1/claims", floodClaims("hung", 900<<10), "")},
	{"nats-claims", "small claims over NATS, source hung", 12_000, floodOverNATS(floodClaims("hung", 0))},
	{"waiters", "claims that wait, source hung", 9_000, floodOverHTTP("/v1/claims?wait=5m", floodClaims("hung", 0), "")},
	{"sources", "claims that each read 20 MB", 4, floodOverNATS(floodClaims("large", 0))},
	{"spans", "batches of 512 spans over HTTP", 64, floodOfSpans(spansOverHTTP, agentSpans(1))},
	{"large-batches", "60 MiB batches over HTTP", 64, floodOfSpans(spansOverHTTP, agentSpans(60*mebibyte))},
	{"grpc-batches", "60 MiB batches over gRPC", 64, floodOfSpans(spansOverGRPC, agentSpans(60*mebibyte))},
	{"nats-batches", "7 MiB batches over NATS", 64, floodOfSpans(spansOverNATS, agentSpans(7*mebibyte))},
	{"bare-spans", "batches of 500,000 bare spans", 64, floodOfSpans(spansOverHTTP, func(*stage) ([]byte, error) { return bareSpans(500_000), nil })},
	{"large-spans", "batches of 100 spans of 500 KB", 64, floodOfSpans(spansOverHTTP, func(s *stage) ([]byte, error) { return largeSpans(s, 100) })},
	{"same-spans", "batches of 100 spans of 500 KB, all alike", 64, floodOfSpans(spansOverHTTP, func(s *stage) ([]byte, error) {
		one, err := largeSpans(s, 1)
		return bytes.Repeat(one, 100), err
	})},
	{"bombs", "gzip bombs", 256, floodOfBombs},
	{"traces", "reads of a trace of 100,000 spans", 64, floodOfReads(func(*stage) ([]byte, error) { return longTrace(floodTrace, 100_000) }, 1)},
	{"large-traces", "reads of a trace of 500 MB", 64, floodOfReads(func(s *stage) ([]byte, error) { return largeSpans(s, 100) }, 10)},
}

const floodTrace = "f100df100df100df100df100df100d00"

// agentSpans makes one request of at least that size. Requests in protobuf, end to end, are one request.
func agentSpans(size int) func(*stage) ([]byte, error) {
	return func(s *stage) ([]byte, error) {
		var load spanLoad
		for made := 0; made < size; made += len(load.batches[len(load.batches)-1]) {
			if err := load.addBatch(s.random, nil); err != nil {
				return nil, err
			}
		}
		return bytes.Join(load.batches, nil), nil
	}
}

// largeSpans have as much as is kept of one span, and none of it packs well.
func largeSpans(s *stage, n int) ([]byte, error) {
	trace, err := hex.DecodeString(floodTrace)
	if err != nil {
		return nil, err
	}
	traces := ptrace.NewTraces()
	spans := traces.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans()
	for range n {
		span := spans.AppendEmpty()
		span.SetTraceID(pcommon.TraceID(trace))
		span.SetSpanID(pcommon.SpanID(binary.BigEndian.AppendUint64(nil, s.random.Uint64())))
		for i := range 125 {
			var text []byte
			for len(text) < 4000 {
				text = strconv.AppendUint(text, s.random.Uint64(), 36)
			}
			span.Attributes().PutStr(fmt.Sprint("readback.note", i), string(text))
		}
	}
	return new(ptrace.ProtoMarshaler).MarshalTraces(traces)
}

func floodOfBombs(ctx context.Context, s *stage) (floodSender, func(), error) {
	var bomb bytes.Buffer
	packer := gzip.NewWriter(&bomb)
	_, err := packer.Write(make([]byte, 128*mebibyte))
	if err := errors.Join(err, packer.Close()); err != nil {
		return nil, nil, err
	}
	return floodOverHTTP("/v1/traces", func(int64) io.Reader { return bytes.NewReader(bomb.Bytes()) }, "gzip")(ctx, s)
}

// floodOfReads first stores some batches of floodTrace, which may be JSON.
func floodOfReads(batch func(*stage) ([]byte, error), batches int) connectFlood {
	return func(ctx context.Context, s *stage) (floodSender, func(), error) {
		export, disconnect, err := exportOverHTTP(s.server.access, s.agentToken)
		if err != nil {
			return nil, nil, err
		}
		defer disconnect()
		for range batches {
			file, err := batch(s)
			if err == nil {
				_, err = otlp.Import(ctx, otlp.SpanSender(export), bytes.NewReader(file), func(int) {})
			}
			if err != nil {
				return nil, nil, err
			}
		}
		return floodOverHTTP("/v1/traces/"+floodTrace, nil, "")(ctx, s)
	}
}

func floodOpenings(size int) func(int64) io.Reader {
	rest := `","params":{"text":"` + strings.Repeat("x", size) + `"}}`
	return func(n int64) io.Reader {
		return io.MultiReader(strings.NewReader(fmt.Sprintf(`{"contract":"bulky","key":"%d`, n)), strings.NewReader(rest))
	}
}

func floodOfSpans(over spanTransport, makeBatch func(*stage) ([]byte, error)) connectFlood {
	return func(_ context.Context, s *stage) (floodSender, func(), error) {
		batch, err := makeBatch(s)
		if err != nil {
			return nil, nil, err
		}
		send, disconnect, err := over.connect(s.server.access, s.agentToken)
		return func(ctx context.Context, _ int64) error { return send.whole(ctx, batch) }, disconnect, err
	}
}

// bareSpans have only their ids, so they take the most memory for their bytes.
func bareSpans(n int) []byte {
	field := func(to []byte, number protowire.Number, content []byte) []byte {
		return protowire.AppendBytes(protowire.AppendTag(to, number, protowire.BytesType), content)
	}
	var spans []byte
	for i := range n {
		id := fmt.Appendf(nil, "%016d", i)
		spans = field(spans, 2, field(field(nil, 1, id), 2, id[8:]))
	}
	return field(nil, 1, field(nil, 2, spans))
}

func floodClaims(contract string, size int) func(int64) io.Reader {
	rest := `","status":"done","output":{"text":"` + strings.Repeat("x", size) + `"}}`
	return func(n int64) io.Reader {
		return io.MultiReader(strings.NewReader(fmt.Sprintf(`{"contract":%q,"key":"%d`, contract, n)), strings.NewReader(rest))
	}
}

// floodOverHTTP reads the path if there is no body.
func floodOverHTTP(path string, body func(int64) io.Reader, packing string) connectFlood {
	return func(_ context.Context, s *stage) (floodSender, func(), error) {
		connections := &http.Transport{MaxIdleConnsPerHost: 1024}
		return func(ctx context.Context, n int64) error {
			method, content := http.MethodGet, io.Reader(nil)
			if body != nil {
				method, content = http.MethodPost, body(n)
			}
			request, err := http.NewRequestWithContext(ctx, method, s.server.URL+path, content)
			if err != nil {
				return err
			}
			request.Header = http.Header{"Authorization": {"Bearer " + s.agentToken}, "Content-Type": {"application/json"}, "Content-Encoding": {packing}}
			response, err := connections.RoundTrip(request)
			if err != nil {
				return err
			}
			defer response.Body.Close()
			if response.StatusCode >= http.StatusBadRequest {
				reply, _ := io.ReadAll(response.Body) // the status says enough
				return fmt.Errorf("%s: %s", response.Status, reply)
			}
			_, err = io.Copy(io.Discard, response.Body)
			return err
		}, connections.CloseIdleConnections, nil
	}
}

func floodOverNATS(body func(int64) io.Reader) connectFlood {
	return func(_ context.Context, s *stage) (floodSender, func(), error) {
		nc, err := nats.Connect(s.server.NATSURL, nats.UserInfo(agentName, s.agentToken), nats.CustomInboxPrefix(rpc.SubjectInbox.For(agentName)))
		return func(ctx context.Context, n int64) error {
			claim, err := io.ReadAll(body(n))
			if err != nil {
				return err
			}
			reply, err := nc.RequestWithContext(ctx, rpc.SubjectClaims.For(agentName), claim)
			if err == nil && !strings.HasPrefix(reply.Header.Get(rpc.HeaderStatus), "2") {
				return errors.New(string(reply.Data))
			}
			return err
		}, nc.Close, err
	}
}
