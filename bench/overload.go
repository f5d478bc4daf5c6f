package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
)

const (
	// floodPause is how long a refused sender waits. It is a tenth of what it is asked to.
	floodPause = 100 * time.Millisecond
	mebibyte   = 1 << 20
)

// A flood is many senders who each send again as soon as they are answered.
type flood struct {
	what    string
	senders int
	connect func(*stage) (send func(ctx context.Context, n int64) error, disconnect func(), err error)
}

// floodCounts sorts the answers. Those that were still out at the end are in none.
type floodCounts struct {
	taken, refused, failed atomic.Int64
	failure                atomic.Pointer[error]
}

func overload(ctx context.Context, s *stage) error {
	var load spanLoad
	for size := 0; size < 60*mebibyte; size += len(load.batches[len(load.batches)-1]) {
		if err := load.addBatch(s.random, nil); err != nil {
			return err
		}
	}
	// Requests in protobuf, end to end, are one request.
	largest, ofNATS := bytes.Join(load.batches, nil), bytes.Join(load.batches[:len(load.batches)/9], nil)
	var bomb bytes.Buffer
	packer := gzip.NewWriter(&bomb)
	if _, err := packer.Write(make([]byte, 128*mebibyte)); err != nil {
		return err
	}
	if err := packer.Close(); err != nil {
		return err
	}
	rows := "[" + strings.Repeat(`{"id":1,"text":"`+strings.Repeat("x", 180)+`"},`, 100_000) + "{}]"
	var ended atomic.Bool
	sources := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch {
		case ended.Load():
			_, _ = io.WriteString(w, "[1]")
		case r.URL.Path == "/hung":
			<-r.Context().Done()
		default:
			_, _ = io.WriteString(w, rows) // a reader that has no room hangs up
		}
	}))
	defer sources.Close()
	defer sources.CloseClientConnections()

	for _, f := range []flood{
		{"60 MiB batches over HTTP", 64, floodOfSpans(spansOverHTTP, largest)},
		{"60 MiB batches over gRPC", 64, floodOfSpans(spansOverGRPC, largest)},
		{"batches of 500,000 bare spans over HTTP", 64, floodOfSpans(spansOverHTTP, bareSpans(500_000))},
		{"7 MiB batches over NATS", 64, floodOfSpans(spansOverNATS, ofNATS)},
		{"gzip bombs over HTTP", 256, floodOverHTTP("/v1/traces", func(int64) io.Reader { return bytes.NewReader(bomb.Bytes()) }, "gzip")},
		{"900 KiB claims over HTTP, source hung", 512, floodOverHTTP("/v1/claims", floodClaims("hung", 900<<10), "")},
		{"small claims over NATS, source hung", 12_000, floodOverNATS(floodClaims("hung", 0))},
		{"claims that wait over HTTP, source hung", 9_000, floodOverHTTP("/v1/claims?wait=5m", floodClaims("hung", 0), "")},
		{"claims over NATS, each reading 20 MB", 4, floodOverNATS(floodClaims("large", 0))},
	} {
		ended.Store(false)
		// Each flood gets a server of its own, so that its peak is its own.
		own := &stage{settings: s.settings, table: s.table}
		err := own.open(ctx)
		if err == nil {
			err = f.run(ctx, own, sources.URL, func() { ended.Store(true); sources.CloseClientConnections() })
		}
		if err := errors.Join(err, own.close()); err != nil {
			return fmt.Errorf("%s: %w", f.what, err)
		}
	}
	return nil
}

func (f flood) run(ctx context.Context, s *stage, sources string, mendSources func()) error {
	for _, name := range []string{"hung", "large"} {
		text := "{name: %[1]s, settle: 0s, sources: {s: {http: {url: '%[2]s/%[1]s'}}}, checks: [{name: c, expect: size(s) > 0}]}"
		if _, err := s.admin().Apply(ctx, fmt.Appendf(nil, text, name, sources)); err != nil {
			return err
		}
	}
	send, disconnect, err := f.connect(s)
	if err != nil {
		return err
	}
	var counts floodCounts
	var flooding sync.WaitGroup
	flooding.Go(func() { counts.send(ctx, s.flood, f.senders, send) })
	var peaks [2]int
	for half := range peaks {
		samples, _ := sampleMemory(s.server.pid(), func() error {
			time.Sleep(s.flood / 2)
			return nil
		})
		peaks[half] = samples[len(samples)-1].all >> 10
	}
	flooding.Wait()
	disconnect()
	mendSources()
	result := fmt.Sprintf("at most %d MiB in the first half, %d in the second; %d taken, %d refused", peaks[0], peaks[1], counts.taken.Load(), counts.refused.Load())
	if cause := counts.failure.Load(); cause != nil {
		result += fmt.Sprintf(", %d failed (%.100s)", counts.failed.Load(), *cause)
	}
	fmt.Fprintf(os.Stderr, "%s: %s\n", f.what, result)
	s.report(fmt.Sprintf("%d senders of %s", f.senders, f.what), "%s", result)
	return s.checkResumed(ctx)
}

func (c *floodCounts) send(ctx context.Context, length time.Duration, senders int, send func(context.Context, int64) error) {
	ctx, cancel := context.WithCancel(ctx)
	defer time.AfterFunc(length, cancel).Stop()
	var sent atomic.Int64
	var all sync.WaitGroup
	for range senders {
		all.Go(func() {
			for ctx.Err() == nil {
				switch err := send(ctx, sent.Add(1)); {
				case err == nil:
					c.taken.Add(1)
					continue
				case ctx.Err() != nil:
				case isRefusal(err):
					c.refused.Add(1)
				default:
					c.failed.Add(1)
					c.failure.Store(&err)
				}
				time.Sleep(floodPause)
			}
		})
	}
	all.Wait()
}

// isRefusal goes by the server's own words, which are all that the transports' errors have in common.
func isRefusal(err error) bool {
	return strings.Contains(err.Error(), "; send ")
}

// checkResumed fails unless an ordinary claim soon gets its verdict, and the store catches up.
func (s *stage) checkResumed(ctx context.Context) (err error) {
	jobs := s.jobs(1)
	for end := time.Now().Add(patience); time.Now().Before(end); time.Sleep(time.Second) {
		if _, err = s.sendAll(ctx, overHTTP, jobs, 1); err == nil {
			_, err = client.Get[rpc.Stats](ctx, s.admin(), "/v1/stats")
		}
		if err == nil || !isRefusal(err) {
			break
		}
	}
	return err
}

type floodSender = func(context.Context, int64) error

func floodOfSpans(over spanTransport, batch []byte) func(*stage) (floodSender, func(), error) {
	return func(s *stage) (floodSender, func(), error) {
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

func floodOverHTTP(path string, body func(int64) io.Reader, packing string) func(*stage) (floodSender, func(), error) {
	return func(s *stage) (floodSender, func(), error) {
		connections := &http.Transport{MaxIdleConnsPerHost: 1024}
		return func(ctx context.Context, n int64) error {
			request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.server.URL+path, body(n))
			if err != nil {
				return err
			}
			request.Header = http.Header{"Authorization": {"Bearer " + s.agentToken}, "Content-Type": {"application/json"}, "Content-Encoding": {packing}}
			response, err := connections.RoundTrip(request)
			if err != nil {
				return err
			}
			defer response.Body.Close()
			reply, err := io.ReadAll(response.Body)
			if response.StatusCode >= http.StatusBadRequest {
				return fmt.Errorf("%s: %s", response.Status, reply)
			}
			return err
		}, connections.CloseIdleConnections, nil
	}
}

func floodOverNATS(body func(int64) io.Reader) func(*stage) (floodSender, func(), error) {
	return func(s *stage) (floodSender, func(), error) {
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
