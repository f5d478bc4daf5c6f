package service

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"reflect"

	"github.com/danielgtaylor/huma/v2"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/ingest"
	"github.com/readback/readback/internal/service/authority"
)

// An operation is one thing that a caller can ask for. Its HTTP route, its NATS subject,
// its MCP tools and its part of the OpenAPI description all follow from this declaration.
//
// In is a struct. Its `path` and `query` tags bind a route's parameters, and it embeds [JSON] to take a body.
// Out is sent as JSON, except that bytes are sent as they are.
type operation[In, Out any] struct {
	name    string // OpenAPI's operationId
	summary string
	who     who
	route   string // such as "GET /v1/runs/{id}"
	subject subject[In]
	tools   []tool[In, Out]
	// documents describes, by media type, a body that is read from In's RawBody and not as [JSON].
	documents map[string]string
	// mediaType is that of an Out of bytes. The default is JSON's.
	mediaType string
	// wide marks a read that may take much memory. Only a few go on at once.
	wide bool
	// pending reports whether an answer came before its verdict, which makes its status 202.
	pending func(Out) bool
	do      func(ctx context.Context, s *Service, by token, in In) (Out, error)
}

type token = readback.Token

// Call runs the operation for a token. Every transport and page comes through here, so none can skip the check of who may.
func (op *operation[In, Out]) Call(ctx context.Context, s *Service, by readback.Token, in In) (out Out, _ error) {
	if err := op.who.admit(by); err != nil {
		return out, err
	}
	if op.wide {
		turn, release, err := s.Admission.Query(ctx, by.Holder())
		if err != nil {
			return out, err
		}
		defer release()
		ctx = turn
	}
	return op.do(ctx, s, by, in)
}

// who says which tokens may call an operation. The operation itself then checks that a run or a contract is theirs.
// A narrowed token and a run's capability are refused unless a field here lets them in.
type who struct {
	// action is what the token's role must allow. Set either this or tool.
	action authority.Action
	// tool is what a narrowed token must have. The tool implies an action.
	tool readback.Tool
	// checksTools lets a narrowed token in, for an operation whose input decides which tool it needs.
	checksTools bool
	capability  bool
}

var (
	// anyToken is for what holds nothing of any run.
	anyToken = who{action: authority.UseHTTP}
	// runReaders is for what shows one run, which [Service.record] finds only for those who may read it.
	runReaders = who{action: authority.UseHTTP, capability: true}
)

// confine refuses a capability or a narrowed token that has no business with the operation at all.
func (w who) confine(by token) error {
	if by.Role == readback.RoleCapability && !w.capability {
		return readback.Forbiddenf("a capability is good only for its own run's spans, effects, claim and verdict")
	}
	if w.tool == "" && !w.checksTools {
		return authority.RequireWhole(by)
	}
	return nil
}

func (w who) admit(by token) error {
	if err := w.confine(by); err != nil {
		return err
	}
	if w.tool != "" {
		return authority.RequireTool(by, w.tool)
	}
	return authority.Require(by, w.action)
}

// A subject offers an operation over NATS.
type subject[In any] struct {
	name   rpc.Subject
	decode func(message []byte) (In, error)
}

// onSubject takes messages of the JSON type M, from each of which input makes the operation's input.
func onSubject[M, In any](name rpc.Subject, input func(M) In) subject[In] {
	return subject[In]{name, func(message []byte) (In, error) {
		m, err := ingest.Decode[M](message)
		return input(m), err
	}}
}

// An Endpoint is an operation as the transports see it, without its types.
type Endpoint struct {
	Name, Summary, Route string
	// Subject is empty if the operation is not offered over NATS.
	Subject rpc.Subject
	// Body is the type of a JSON body, if it takes one, and Documents describes any other by its media type.
	Body      reflect.Type
	Documents map[string]string
	// Reply is the type of the answer, and MediaType is set if that is bytes of another type than JSON.
	Reply     reflect.Type
	MediaType string
	// MayPend is set if the status can be 202.
	MayPend bool
	// Answer runs the operation for a NATS message.
	Answer func(ctx context.Context, s *Service, by readback.Token, message []byte) (Reply, error)
	// Bind has huma fill the operation's input from requests, which needs the input's type. The rest is left to serve.
	Bind func(api huma.API, route huma.Operation, serve func(context.Context, Invocation) (*Reply, error))
}

// An Invocation is an operation with its input.
type Invocation func(ctx context.Context, s *Service, by readback.Token) (Reply, error)

// A Reply is an operation's answer, in the form in which huma sends one.
type Reply struct {
	Status      int
	ContentType string `header:"Content-Type"`
	Body        any
}

var table []Endpoint

// Endpoints lists every operation.
func Endpoints() []Endpoint { return table }

// declare adds an operation to the table, and its tools to the catalog.
func declare[In, Out any](op operation[In, Out]) *operation[In, Out] {
	if (op.who.action == "") == (op.who.tool == "") {
		panic(fmt.Sprintf("operation %s must say who may call it, by either an action or a tool", op.name))
	}
	e := Endpoint{
		Name: op.name, Summary: op.summary, Route: op.route, Subject: op.subject.name,
		Documents: op.documents, Reply: reflect.TypeFor[Out](), MediaType: op.mediaType, MayPend: op.pending != nil,
		Answer: op.answer, Bind: op.bind,
	}
	if body, has := any(new(In)).(jsonBody); has {
		e.Body = body.bodyType()
	}
	table = append(table, e)
	for _, t := range op.tools {
		catalog[t.name] = t.entry(&op)
	}
	return &op
}

func (op *operation[In, Out]) reply(ctx context.Context, s *Service, by token, in In) (Reply, error) {
	out, err := op.Call(ctx, s, by, in)
	if err != nil {
		return Reply{}, err
	}
	status := http.StatusOK
	if op.pending != nil && op.pending(out) {
		status = http.StatusAccepted
	}
	return Reply{Status: status, ContentType: op.mediaType, Body: out}, nil
}

func (op *operation[In, Out]) answer(ctx context.Context, s *Service, by token, message []byte) (Reply, error) {
	in, err := op.subject.decode(message)
	if err != nil {
		return Reply{}, err
	}
	return op.reply(ctx, s, by, in)
}

func (op *operation[In, Out]) bind(api huma.API, route huma.Operation, serve func(context.Context, Invocation) (*Reply, error)) {
	huma.Register(api, route, func(ctx context.Context, in *In) (*Reply, error) {
		return serve(ctx, func(ctx context.Context, s *Service, by token) (Reply, error) {
			if body, has := any(in).(jsonBody); has {
				if err := body.decode(); err != nil {
					return Reply{}, cmp.Or(op.who.confine(by), err)
				}
			}
			return op.reply(ctx, s, by, *in)
		})
	})
}
