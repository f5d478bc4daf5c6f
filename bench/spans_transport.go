package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"strings"

	"github.com/nats-io/nats.go"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/metadata"

	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/ingest/otlp"
)

const spanSenders = 16

// A spanTransport is one way to send OTLP.
type spanTransport struct {
	name    string
	connect func(to access, token string) (send spanSender, disconnect func(), err error)
}

// A spanSender gives the export response to a batch.
type spanSender func(ctx context.Context, batch []byte) ([]byte, error)

var (
	spansOverHTTP = spanTransport{"HTTP", exportOverHTTP}
	spansOverGRPC = spanTransport{"gRPC", exportOverGRPC}
	spansOverNATS = spanTransport{"NATS", exportOverNATS}
)

// whole fails on any partial success. The Collector's response holds an empty one.
func (send spanSender) whole(ctx context.Context, batch []byte) error {
	reply, err := send(ctx, batch)
	if err == nil && len(reply) > 0 && string(reply) != "\x0a\x00" {
		return fmt.Errorf("the batch was not taken whole: %q", reply)
	}
	return err
}

func (l spanLoad) send(ctx context.Context, whom string, over spanTransport, to access, token string, senders int) error {
	send, disconnect, err := over.connect(to, token)
	if err != nil {
		return err
	}
	defer disconnect()
	what := fmt.Sprintf("%d spans to %s over %s", l.tally.spans, whom, over.name)
	_, err = timeCalls(ctx, what, len(l.batches), senders, func(ctx context.Context, i int) error { return send.whole(ctx, l.batches[i]) })
	return err
}

func exportOverHTTP(to access, token string) (spanSender, func(), error) {
	connections := &http.Transport{MaxIdleConnsPerHost: math.MaxInt}
	return func(ctx context.Context, batch []byte) ([]byte, error) {
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, to.URL+"/v1/traces", bytes.NewReader(batch))
		if err != nil {
			return nil, err
		}
		request.Header = http.Header{"Content-Type": {"application/x-protobuf"}, "Authorization": {"Bearer " + token}}
		response, err := connections.RoundTrip(request)
		if err != nil {
			return nil, err
		}
		defer response.Body.Close()
		reply, err := io.ReadAll(response.Body)
		if response.StatusCode != http.StatusOK {
			return nil, errors.Join(err, fmt.Errorf("%s: %q", response.Status, reply))
		}
		return reply, err
	}, connections.CloseIdleConnections, nil
}

func exportOverGRPC(to access, token string) (spanSender, func(), error) {
	address := to.GRPC
	if address == "" {
		address = strings.TrimPrefix(to.URL, "http://")
	}
	conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	return func(ctx context.Context, batch []byte) (reply []byte, err error) {
		ctx = metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+token)
		err = conn.Invoke(ctx, otlp.GRPCPath, batch, &reply, grpc.ForceCodecV2(encodedAlready{}))
		return reply, err
	}, func() { _ = conn.Close() }, err // it fails only the second time
}

// encodedAlready spares the senders, who share the CPUs, from encoding while the clock runs.
type encodedAlready struct{}

func (encodedAlready) Name() string { return "proto" }

func (encodedAlready) Marshal(v any) (mem.BufferSlice, error) {
	return mem.BufferSlice{mem.SliceBuffer(v.([]byte))}, nil
}

func (encodedAlready) Unmarshal(data mem.BufferSlice, v any) error {
	*v.(*[]byte) = data.Materialize()
	return nil
}

func exportOverNATS(to access, token string) (spanSender, func(), error) {
	nc, err := nats.Connect(to.NATSURL, nats.UserInfo(agentName, token), nats.CustomInboxPrefix(rpc.SubjectInbox.For(agentName)))
	return func(ctx context.Context, batch []byte) ([]byte, error) {
		reply, err := nc.RequestWithContext(ctx, rpc.SubjectSpans.For(agentName), batch)
		if err != nil {
			return nil, err
		}
		if reply.Header.Get(rpc.HeaderStatus) != "200" {
			return nil, fmt.Errorf("the batch was refused: %s", reply.Data)
		}
		return reply.Data, nil
	}, nc.Close, err
}
