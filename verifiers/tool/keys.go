package tool

import (
	"encoding/json"
	"regexp"

	"github.com/readback/readback/contract"
	"github.com/readback/readback/contract/expr"
	"github.com/readback/readback/verifiers/reading"
)

// Spec has the keys that the mcp and webmcp rungs have in common.
type Spec struct {
	URL   string          `json:"url" required:"true" about:"The address of the server or page."`
	Tool  string          `json:"tool" required:"true" about:"The name of the one tool to call."`
	Pin   string          `json:"pin" about:"The digest of the tool's descriptor, as readback discover prints it."`
	Args  json.RawMessage `json:"args,omitzero" about:"The tool's arguments. A whole value written as {name} is a variable."`
	Items contract.CEL    `json:"items,omitempty" about:"CEL: the part of the result that is the source's value. Default: body."`
	Total contract.CEL    `json:"total,omitempty" about:"CEL: how many items there are in all."`
}

var writtenPin = regexp.MustCompile(`^sha256:[0-9a-f]{64}$`)

// Address implements [contract.Keys].
func (spec *Spec) Address() string { return spec.URL }

// Pinned names a tool, and the digest that its descriptor must have.
type Pinned struct{ Tool, Pin string }

// CompileCall gives the source an exchange at the compiled url, with the args as its body.
func (spec *Spec) CompileCall(c *contract.Compiler, url *contract.URLTemplate, p contract.Place) Pinned {
	if spec.Tool == "" {
		c.Refuse(p, "needs tool, the name of the one tool to call")
	}
	if !writtenPin.MatchString(spec.Pin) {
		c.Refuse(p.At("pin"), "must be the digest that `readback discover URL` prints for the tool")
	}
	c.Source.Exchange = &contract.Exchange{
		URL: url, Body: c.JSON(spec.Args, p.At("args"), expr.KindMap), Items: c.OnReply(spec.Items, p.At("items")), Total: c.OnReply(spec.Total, p.At("total")),
	}
	return Pinned{spec.Tool, spec.Pin}
}

// Call is a call of a pinned tool. Its Body is the args, a JSON object.
type Call struct {
	Pinned
	contract.Request
}

// CallFor expands the templates of a job's source.
func (p Pinned) CallFor(job reading.Job) (Call, error) {
	request, err := job.Read.Request(job.Secrets, expr.Value{})
	if request.Body == nil {
		request.Body = []byte("{}")
	}
	return Call{p, request}, err
}
