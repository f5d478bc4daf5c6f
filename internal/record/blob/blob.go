// Package blob keeps evidence that is too large to travel inside its run's record.
package blob

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/receipts"
)

const (
	// inlineBudget is how much evidence one reading keeps inside the record.
	inlineBudget = 32 << 10
	// partSize fits a NATS message after base64.
	partSize = 4 << 20
)

// ErrDamaged means that stored evidence is missing or altered, which asking again will not cure.
var ErrDamaged = errors.New("it is missing or does not match its digest")

// Part is a piece of one source's value or of an attachment.
type Part struct {
	Run    readback.RunID
	Digest string
	Index  uint16
	Data   []byte
}

// Stored is a value or an attachment that has parts, and when the first of them was stored.
type Stored struct {
	Run     readback.RunID
	Digest  string
	Written time.Time
}

// Parts is where they are kept: the store itself, or a server that is asked over NATS.
type Parts interface {
	PutPart(ctx context.Context, part Part) error
	// GetPart gives nothing past the last part.
	GetPart(ctx context.Context, run readback.RunID, digest string, index uint16) ([]byte, error)
}

// Stow gives each value and attachment its digest. It moves attachments, and values that do not fit the record, into parts.
func Stow(ctx context.Context, parts Parts, run readback.RunID, salt string, sources []readback.Evidence) error {
	room := inlineBudget
	for i := range sources {
		e := &sources[i]
		for k := range e.Attachments {
			a := &e.Attachments[k]
			a.Digest = receipts.Digest(salt, a.Data)
			if err := put(ctx, parts, run, salt, a.Digest, a.Data); err != nil {
				return fmt.Errorf("storing %s of %q: %w", a.Name, e.Name, err)
			}
			a.Data = nil
		}
		if e.Value == nil {
			continue
		}
		e.Digest = receipts.Digest(salt, e.Value)
		if len(e.Value) <= room {
			room -= len(e.Value)
			continue
		}
		if err := put(ctx, parts, run, salt, e.Digest, e.Value); err != nil {
			return fmt.Errorf("storing the evidence of %q: %w", e.Name, err)
		}
		e.Value = nil
	}
	return nil
}

func put(ctx context.Context, parts Parts, run readback.RunID, salt, digest string, data []byte) (err error) {
	part := Part{Run: run, Digest: digest}
	for chunk := range slices.Chunk(data, partSize) {
		if part.Data, err = seal(salt, chunk); err != nil {
			return err
		}
		if err := parts.PutPart(ctx, part); err != nil {
			return err
		}
		part.Index++
	}
	return nil
}

// Fetch gives the evidence with its value, which it checks against the digest if it had to fetch it.
func Fetch(ctx context.Context, parts Parts, run readback.RunID, salt string, e readback.Evidence) (_ readback.Evidence, err error) {
	if e.Value != nil || e.Digest == "" {
		return e, nil
	}
	if e.Value, err = Get(ctx, parts, run, salt, e.Digest); err != nil {
		return e, fmt.Errorf("the stored evidence of %q: %w", e.Name, err)
	}
	return e, nil
}

// Get gives the stored bytes that have this digest.
func Get(ctx context.Context, parts Parts, run readback.RunID, salt, digest string) ([]byte, error) {
	var whole []byte
	for index := uint16(0); ; index++ {
		data, err := parts.GetPart(ctx, run, digest, index)
		if err == nil {
			data, err = unseal(salt, data)
		}
		if err != nil {
			return nil, err
		}
		if whole = append(whole, data...); len(data) < partSize {
			break
		}
	}
	if receipts.Digest(salt, whole) != digest {
		return nil, ErrDamaged
	}
	return whole, nil
}
