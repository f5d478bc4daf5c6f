package contract

import (
	"regexp"
	"slices"

	"cel.dev/cel-go/common/types/ref"
)

var (
	identityName = regexp.MustCompile(`(?i)^_?(id|uuid|guid|sid|gid|currency)$`)
	// wrapperName holds rows whatever stands beside it.
	wrapperName = regexp.MustCompile(`(?i)^(data|results|records|rows|nodes|edges|hits|_embedded)$`)
	// aboutReply matches the fields that describe a reply rather than a thing.
	aboutReply = regexp.MustCompile(`(?i)pag(e|ing|ination)|cursor|token$|^@odata|^(next|prev|has_?(more|next|prev)|request_?id|total|num_?found|number_?of)|` +
		`^_?(ok|success|message|errors?|warnings?|meta|metadata|response_metadata|links|object|kind|etag|count|limit|offset|skip|start_?at|max_?results|` +
		`size|sort|first|last|is_?last|empty|done|took|incomplete_results)$`)
	replyStatus = regexp.MustCompile(`(?i)^(ok|success|200)$`)
)

// IsResource reports whether the value is one thing with an identity. Its fields are data, whatever their names.
func (v Value) IsResource() bool {
	o, ok := v.v.(*object)
	return ok && slices.ContainsFunc(o.members, func(m member) bool { return identityName.MatchString(m.name) })
}

// IsEnvelope reports whether the value only wraps a list, as {"data": [], "has_more": false} does.
func (v Value) IsEnvelope() bool {
	_, ok := wrapped(v.v)
	return ok
}

// wrapped gives the rows of an envelope.
func wrapped(v ref.Val) ([]ref.Val, bool) {
	o, ok := v.(*object)
	if !ok || (Value{v}).IsResource() {
		return nil, false
	}
	var contents []member
	for _, m := range o.members {
		if rows, isList := itemsOf(m.value); isList && wrapperName.MatchString(m.name) {
			return rows, true
		}
		// Spring calls its page "number", which elsewhere identifies a thing.
		_, spring := o.get("totalPages")
		switch {
		case m.name == "number" && spring, m.name == "status" && replyStatus.MatchString(textOf(m.value)):
		case !aboutReply.MatchString(m.name):
			contents = append(contents, m)
		}
	}
	if len(contents) != 1 {
		return nil, false
	}
	if rows, isList := itemsOf(contents[0].value); isList {
		return rows, true
	}
	if wrapperName.MatchString(contents[0].name) {
		return wrapped(contents[0].value)
	}
	return nil, false
}

// standsForList reports whether a map is what a source sends where a list was hoped for: an error, or a page.
func standsForList(o *object) bool {
	return !(Value{o}).IsResource() && slices.ContainsFunc(o.members, func(m member) bool {
		return m.name == "error" || m.name == "errors" || m.name == "message" || wrapperName.MatchString(m.name) && kindOf(m.value) == kindList
	})
}
