package draft

import (
	"slices"

	"github.com/readback/readback/contract"
	"github.com/readback/readback/contract/expr"
)

// s3Listing is where S3 has its objects. With none, the element is left out.
var s3Listing = place{"body", "ListBucketResult", "Contents"}

// elements gives the places in an XML reply that may be its rows, the likeliest first. A list of
// one row looks like a single element there, so the outermost element that has a key counts too.
func elements(reply contract.Reply, repeated []place) []place {
	if _, ok := reply.Body.Field(s3Listing[1]); ok {
		return []place{s3Listing}
	}
	var lone []place
	for _, p := range places(reply) {
		if parent := p[:len(p)-1]; len(parent) > 2 && !inResource(reply, parent) && KeyOf(parent.name(), []expr.Value{parent.in(reply)}) == p.name() {
			lone = append(lone, parent)
		}
	}
	slices.SortStableFunc(lone, func(a, b place) int { return len(a) - len(b) })
	// A list inside a lone row is that row's field.
	if len(lone) > 0 && (len(repeated) == 0 || len(repeated[0]) > len(lone[0]) && slices.Equal(repeated[0][:len(lone[0])], lone[0])) {
		return slices.Concat(lone[:1], repeated)
	}
	return repeated
}

// asList is the entry under `lists` that makes an element a list, however many of it there are.
func (p place) asList() string { return p[len(p)-2] + "." + p.name() }
