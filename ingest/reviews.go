package ingest

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
)

const (
	maxNote           = 4096
	defaultQueueLimit = 10
	// MaxQueueLimit is the most runs that one page has of a pile.
	MaxQueueLimit = 200
)

var receiptDigest = regexp.MustCompile(`^[0-9a-f]{12,64}$`)

// Review checks a review and gives it in canonical form, with only the hex digits of its receipt.
func Review(r rpc.ReviewRequest) (rpc.ReviewRequest, error) {
	r.Note = strings.TrimSpace(r.Note)
	r.Receipt = strings.TrimPrefix(strings.ToLower(strings.TrimSpace(r.Receipt)), "sha256:")
	switch {
	case !slices.Contains([]readback.ReviewAction{readback.ReviewConfirm, readback.ReviewOverturn, readback.ReviewReread}, r.Action):
		return r, invalid("action must be confirm, overturn or reread, not %.100q", r.Action)
	case !receiptDigest.MatchString(r.Receipt):
		return r, invalid("receipt must be the digest of the receipt that was reviewed, or its first 12 hex digits, not %.100q", r.Receipt)
	case r.Note == "" && r.Action == readback.ReviewOverturn:
		return r, invalid("overturning a verdict needs a note that says why")
	case len(r.Note) > maxNote:
		return r, invalid("the note is %d bytes long, and the limit is %d", len(r.Note), readback.Ours(maxNote))
	}
	return r, nil
}

// QueueFilter checks a filter and fills in its default.
func QueueFilter(f rpc.QueueFilter) (rpc.QueueFilter, error) {
	if f.Limit = cmp.Or(f.Limit, defaultQueueLimit); f.Limit < 1 || f.Limit > MaxQueueLimit {
		return f, invalid("limit must be from 1 to %d, not %d", readback.Ours(MaxQueueLimit), f.Limit)
	}
	return f, nil
}
