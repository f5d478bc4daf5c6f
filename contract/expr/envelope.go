package expr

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
	o, ok := v.Raw.(*Object)
	return ok && slices.ContainsFunc(o.Members, func(m Member) bool { return identityName.MatchString(m.Name) })
}

// IsEnvelope reports whether the value only wraps a list, as {"data": [], "has_more": false} does.
func (v Value) IsEnvelope() bool {
	_, ok := Wrapped(v.Raw)
	return ok
}

// Wrapped gives the rows of an envelope.
func Wrapped(v ref.Val) ([]ref.Val, bool) {
	o, ok := v.(*Object)
	if !ok || (Value{v}).IsResource() {
		return nil, false
	}
	var contents []Member
	for _, m := range o.Members {
		if rows, isList := ItemsOf(m.Value); isList && wrapperName.MatchString(m.Name) {
			return rows, true
		}
		// Spring calls its page "number", which elsewhere identifies a thing.
		_, spring := o.Lookup("totalPages")
		switch {
		case m.Name == "number" && spring, m.Name == "status" && replyStatus.MatchString(TextOf(m.Value)):
		case !aboutReply.MatchString(m.Name):
			contents = append(contents, m)
		}
	}
	if len(contents) != 1 {
		return nil, false
	}
	if rows, isList := ItemsOf(contents[0].Value); isList {
		return rows, true
	}
	if wrapperName.MatchString(contents[0].Name) {
		return Wrapped(contents[0].Value)
	}
	return nil, false
}

// standsForList reports whether a map is what a source sends where a list was hoped for: an error, or a page.
func standsForList(o *Object) bool {
	return !(Value{o}).IsResource() && slices.ContainsFunc(o.Members, func(m Member) bool {
		return m.Name == "error" || m.Name == "errors" || m.Name == "message" || wrapperName.MatchString(m.Name) && KindOf(m.Value) == KindList
	})
}
