package monitors

import (
	"encoding/json"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/readback/readback"
)

const (
	// MaxListed is the most items in each of a change's three lists.
	MaxListed = 100
	// maxListBytes and maxValueBytes keep a run's record writable.
	maxListBytes  = 64 << 10
	maxValueBytes = 1000
	// lead is how much of two long values is shown ahead of where they part.
	lead = 100
)

// Abridge bounds the lists of a change, and leaves its counts true.
func Abridge(c *readback.Change) {
	c.Added, c.Removed, c.Changed = abridged(c.Added), abridged(c.Removed), abridged(c.Changed)
}

func abridged(items []readback.ItemChange) (kept []readback.ItemChange) {
	size := 0
	for _, item := range items {
		if len(kept) == MaxListed || size > maxListBytes {
			break
		}
		item.Key = excerpt(item.Key, 0)
		size += len(item.Source) + len(item.Key)
		for i, f := range item.Fields {
			same := 0
			for same < min(len(f.From), len(f.To)) && f.From[same] == f.To[same] {
				same++
			}
			f.From, f.To = excerpt(f.From, same-lead), excerpt(f.To, same-lead)
			item.Fields[i], size = f, size+len(f.Name)+len(f.From)+len(f.To)
		}
		kept = append(kept, item)
	}
	return kept
}

// excerpt turns a long value into a text with a stretch of its JSON.
func excerpt(value json.RawMessage, start int) json.RawMessage {
	if len(value) <= maxValueBytes {
		return value
	}
	start = max(start, 0)
	end := min(start+maxValueBytes, len(value))
	text := strings.ToValidUTF8(string(value[start:end]), "")
	if start > 0 {
		text = "…" + text
	}
	if end < len(value) {
		text += "…"
	}
	quoted, _ := jsontext.AppendQuote(nil, text) // it fails only on invalid UTF-8
	return quoted
}
