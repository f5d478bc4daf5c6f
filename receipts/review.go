package receipts

import (
	"time"

	"github.com/readback/readback"
)

// Review is the reviewer's action from which a receipt came.
type Review struct {
	Action readback.ReviewAction `json:"action"`
	By     string                `json:"by"`
	Via    readback.Via          `json:"via,omitempty"`
	At     time.Time             `json:"at"`
	// NoteDigest is the note's salted [Digest], if there was a note.
	NoteDigest string `json:"note_digest,omitempty"`
}

func (f Finding) review() *Review {
	r := f.Run.ReviewOf(len(f.Run.Receipts) + 1)
	if r == nil {
		return nil
	}
	stated := &Review{Action: r.Action, By: r.By, Via: r.Via, At: r.At.UTC()}
	if r.Note != "" {
		stated.NoteDigest = Digest(f.Salt, []byte(r.Note))
	}
	return stated
}
