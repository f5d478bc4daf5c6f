package otlp

import (
	"context"
	"encoding/binary"
	"io"
	"net/http"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	_ "google.golang.org/grpc/encoding/gzip" // every OTLP server must take gzip
	grpcstatus "google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/readback/readback"
	"github.com/readback/readback/ingest"
)

const traceService = "opentelemetry.proto.collector.trace.v1.TraceService"

// GRPCPath is where OTLP/gRPC clients send spans.
const GRPCPath = "/" + traceService + "/Export"

type senderKey struct{}

// GRPC answers OTLP/gRPC trace exports that arrive over HTTP/2.
func (s *Receiver) GRPC(authenticate func(*http.Request) (readback.Token, error)) http.Handler {
	type identity struct {
		sender readback.Token
		batch  []byte
		err    error
	}
	// As a stream, the call need not take its message from the library. On the wire it is the same.
	export := func(_ any, stream grpc.ServerStream) error {
		ctx := stream.Context()
		who := ctx.Value(senderKey{}).(identity)
		if who.err != nil {
			return grpcError(ctx, who.err)
		}
		reply, err := s.Accept(ctx, who.sender, who.batch, Protobuf)
		if err != nil {
			return grpcError(ctx, err)
		}
		return stream.SendMsg(&reply)
	}
	server := grpc.NewServer(grpc.ForceServerCodec(rawCodec{}))
	server.RegisterService(&grpc.ServiceDesc{ServiceName: traceService, Streams: []grpc.StreamDesc{{StreamName: "Export", Handler: export}}}, nil)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var who identity
		if who.sender, who.err = authenticate(r); who.err == nil {
			if who.err = maySendSpans(who.sender); who.err == nil {
				who.batch, who.err = readGRPCExport(w, r)
			}
			who.err = s.refuse(r.Context(), who.sender, who.err)
		}
		r = r.WithContext(context.WithValue(r.Context(), senderKey{}, who))
		r.Body = http.NoBody // gRPC would buffer all that still arrives
		server.ServeHTTP(w, r)
	})
}

func grpcError(ctx context.Context, err error) error {
	problem, refusal := otlpStatus(ctx, err)
	if problem.Temporary() {
		if retry, err := anypb.New(&errdetails.RetryInfo{RetryDelay: durationpb.New(time.Second)}); err == nil {
			refusal.Details = append(refusal.Details, retry)
		}
	}
	return grpcstatus.ErrorProto(refusal)
}

// rawCodec leaves messages as bytes, since Accept measures a batch before it decodes it.
type rawCodec struct{}

func (rawCodec) Name() string { return "proto" }

func (rawCodec) Marshal(v any) ([]byte, error) { return *v.(*[]byte), nil }

func (rawCodec) Unmarshal(data []byte, v any) error {
	*v.(*[]byte) = data
	return nil
}

// readGRPCExport reads the one message of a gRPC call. The library would buffer and unpack it with no regard for other calls.
func readGRPCExport(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	var prefix [5]byte // whether the message is packed, and its size
	if _, err := io.ReadFull(r.Body, prefix[:]); err != nil {
		return nil, ingest.Unreadable(err)
	}
	size, packing := int64(binary.BigEndian.Uint32(prefix[1:])), ""
	if prefix[0] != 0 {
		packing = r.Header.Get("Grpc-Encoding")
	}
	message := &io.LimitedReader{R: r.Body, N: size}
	batch, err := ingest.UnpackBatch(w, r, io.NopCloser(message), size, packing)
	if err == nil && message.N > 0 {
		return nil, ingest.Unreadable(io.ErrUnexpectedEOF)
	}
	return batch, err
}
