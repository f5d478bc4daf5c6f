// Package tool is what the mcp and webmcp rungs share: their keys, descriptors, their pins, and the reading of a tool's result.
package tool

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/readback/readback"
	"github.com/readback/readback/contract/expr"
	"github.com/readback/readback/verifiers/reading"
)

// pinned are the parts of a descriptor that say what a tool does.
var pinned = []string{"name", "title", "description", "inputSchema", "outputSchema", "annotations"}

// Descriptor is what a server or a page says of one tool.
type Descriptor struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	// Pin is the digest of the canonical JSON of the pinned parts.
	Pin string `json:"pin"`
	// SaysReadOnly is the tool's own word, which is shown to people and grants nothing.
	SaysReadOnly bool  `json:"says_read_only"`
	Args         []Arg `json:"args"`
	// Frame is the origin of the embedded frame that offers it, if the page itself does not.
	Frame string `json:"frame,omitempty"`
}

// Arg is one property of a tool's input.
type Arg struct {
	Name     string `json:"name"`
	Type     string `json:"type"`
	Required bool   `json:"required"`
}

// Describe reads a list of descriptors.
func Describe(list expr.Value) ([]Descriptor, error) {
	items, ok := list.Items()
	if !ok {
		return nil, reading.Unresolvedf(readback.ReasonWrongType, "the answer holds no list of tools")
	}
	descriptors := make([]Descriptor, len(items))
	for i, item := range items {
		hash := sha256.New()
		for _, name := range pinned {
			hash.Write(append(member(item, name).JSON(), '\n'))
		}
		d := Descriptor{
			Name: text(member(item, "name")), Description: text(member(item, "description")), Pin: fmt.Sprintf("sha256:%x", hash.Sum(nil)),
			SaysReadOnly: string(member(item, "annotations", "readOnlyHint").JSON()) == "true",
		}
		properties := member(item, "inputSchema", "properties")
		required, _ := member(item, "inputSchema", "required").Items()
		for _, name := range properties.Names() {
			isRequired := slices.ContainsFunc(required, func(v expr.Value) bool { return text(v) == name })
			d.Args = append(d.Args, Arg{name, text(member(properties, name, "type")), isRequired})
		}
		descriptors[i] = d
	}
	return descriptors, nil
}

// CheckPin passes only if exactly one tool has the call's name, and that tool has its pin. The
// error leaves out the new pin, so that nobody adopts it without reading the new descriptor.
func CheckPin(offered []Descriptor, call Call) error {
	named := slices.DeleteFunc(slices.Clone(offered), func(d Descriptor) bool { return d.Name != call.Tool })
	var problem string
	switch {
	case len(named) == 0:
		problem = "is not offered, or not to these credentials"
	case len(named) > 1:
		problem = "is offered more than once"
	case named[0].Pin != call.Pin:
		problem = "is not described as it was when it was pinned"
	default:
		return nil
	}
	return reading.Unresolvedf(readback.ReasonChangedTool, "the tool %s %s, so it was not called; review it with `readback discover`", call.Tool, problem)
}

// member gives null where the path leads nowhere.
func member(v expr.Value, path ...string) expr.Value {
	for _, name := range path {
		v, _ = v.Field(name)
	}
	return v
}

// text gives "" for anything but text.
func text(v expr.Value) (s string) {
	_ = json.Unmarshal(v.JSON(), &s)
	return s
}
