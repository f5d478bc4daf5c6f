package mcp

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/contract/expr"
	"github.com/readback/readback/verifiers/reading"
	"github.com/readback/readback/verifiers/replies"
	"github.com/readback/readback/verifiers/tool"
)

const (
	maxToolPages  = 100
	versionHeader = "Mcp-Protocol-Version"
)

// session stands on both sides of the SDK's transport. Below it, it adds the source's headers and sees
// statuses. Above it, it keeps each result as it was sent, as the SDK's own decoding rounds large numbers.
type session struct {
	sdk.Connection
	transport http.RoundTripper
	endpoint  *url.URL
	header    http.Header
	meter     *reading.Meter
	client    *sdk.ClientSession

	mu      sync.Mutex
	asked   jsonrpc.Request
	result  []byte
	version string
	// refusal explains the status of the latest request, if that was no success.
	refusal error
}

// during runs work in a new session, and gives its failure a reason.
func (r *Reader) during(ctx context.Context, s *session, work func(context.Context, *session) error) (err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, r.timeout, fmt.Errorf("it did not answer in full within %s", r.timeout))
	defer cancel()
	// With no capabilities, a server can ask nothing of Readback.
	client := sdk.NewClient(&sdk.Implementation{Name: "readback", Version: "1"}, &sdk.ClientOptions{Capabilities: &sdk.ClientCapabilities{}})
	if s.client, err = client.Connect(ctx, s, nil); err == nil {
		defer func() { _ = s.client.Close() }()
		err = work(ctx, s)
	}
	if cause, ours := errors.AsType[*contract.Unresolved](err); ours {
		return cause
	} else if err == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if failed, ok := errors.AsType[*url.Error](err); ok && ctx.Err() == nil {
		return reading.Unresolvedf(readback.ReasonUnreachable, "%s could not be reached; check the url and the network: %v", s.endpoint.Host, failed.Err)
	}
	switch _, refused := errors.AsType[*jsonrpc.Error](err); {
	case ctx.Err() != nil:
		return reading.Unresolvedf(readback.ReasonUnreachable, "the read of %s was stopped: %v", s.endpoint.Host, context.Cause(ctx))
	case strings.Contains(err.Error(), reading.ErrPageTooLarge.Error()): // the SDK keeps only the text
		return reading.ErrPageTooLarge
	case s.refusal != nil:
		return s.refusal
	case refused:
		return reading.Unresolvedf(readback.ReasonBadStatus, "the server refused: %v", err)
	}
	return reading.Unresolvedf(readback.ReasonWrongType, "%s did not give a whole MCP answer of at most %d MiB: %v", s.endpoint.Host, reading.MaxPageBytes>>20, err)
}

func (s *session) tools(ctx context.Context) ([]tool.Descriptor, error) {
	var offered []tool.Descriptor
	cursor := ""
	for range maxToolPages {
		page, err := s.client.ListTools(ctx, &sdk.ListToolsParams{Cursor: cursor})
		if err != nil {
			return nil, err
		}
		result, err := expr.Decode(s.lastResult())
		if err != nil {
			return nil, err
		}
		list, _ := result.Field("tools")
		described, err := tool.Describe(list)
		if offered, cursor = append(offered, described...), page.NextCursor; err != nil || cursor == "" {
			return offered, err
		}
	}
	return nil, reading.Unresolvedf(readback.ReasonTooLarge, "the server's tools take more than %d pages", maxToolPages)
}

func (s *session) lastResult() []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.result
}

// Connect implements sdk.Transport.
func (s *session) Connect(ctx context.Context) (_ sdk.Connection, err error) {
	transport := sdk.StreamableClientTransport{
		Endpoint: s.endpoint.String(), DisableStandaloneSSE: true, MaxEventSize: reading.MaxPageBytes,
		HTTPClient: &http.Client{Transport: s, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }},
	}
	s.Connection, err = transport.Connect(ctx)
	return s, err
}

// Write implements sdk.Connection.
func (s *session) Write(ctx context.Context, message jsonrpc.Message) error {
	if request, ok := message.(*jsonrpc.Request); ok && request.IsCall() {
		s.mu.Lock()
		s.asked, s.result = *request, nil
		s.mu.Unlock()
	}
	return s.Connection.Write(ctx, message)
}

// Read implements sdk.Connection.
func (s *session) Read(ctx context.Context) (jsonrpc.Message, error) {
	message, err := s.Connection.Read(ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	if response, ok := message.(*jsonrpc.Response); ok && response.ID == s.asked.ID && s.result == nil {
		s.result = response.Result
		// The SDK tells the agreed version only to a connection that is not wrapped.
		var agreed struct {
			Version string `json:"protocolVersion"`
		}
		if s.asked.Method == "initialize" && json.Unmarshal(s.result, &agreed) == nil {
			s.version = agreed.Version
		}
	}
	return message, err
}

// RoundTrip implements http.RoundTripper.
func (s *session) RoundTrip(request *http.Request) (*http.Response, error) {
	protocol := request.Header
	request = request.Clone(request.Context())
	maps.Copy(request.Header, s.header)
	maps.Copy(request.Header, protocol)
	request.Header.Del("Accept-Encoding")
	s.mu.Lock()
	if s.version != "" {
		request.Header.Set(versionHeader, s.version)
	}
	s.mu.Unlock()
	response, err := s.transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	response.Body = s.meter.Limit(response.Body)
	if request.Method != http.MethodDelete {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.refusal = replies.Refusal(response)
	}
	return response, nil
}
