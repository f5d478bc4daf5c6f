package audit

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/readback/readback"
	"github.com/readback/readback/client"
	"github.com/readback/readback/receipts"
	"github.com/readback/readback/receipts/pack"
)

// A Server is asked what one signed file cannot tell by itself.
type Server struct {
	client.API
	// Key is a public key of its log that the caller trusts, as PEM. If it is nil, the server's word on keys is taken.
	Key []byte
}

func (s Server) keys(ctx context.Context) (_ *receipts.Keyring, err error) {
	trusted := s.Key
	if trusted == nil {
		if trusted, err = s.Bytes(ctx, http.MethodGet, "/v1/public-key", nil); err != nil {
			return nil, err
		}
	}
	rotations, err := client.Get[receipts.Rotations](ctx, s.API, "/v1/log/rotations")
	if err != nil {
		return nil, err
	}
	return receipts.FollowKeys(trusted, rotations)
}

// KeyFor gives the key to check a bundle with.
func (s Server) KeyFor(ctx context.Context, bundle []byte) ([]byte, error) {
	hint, err := receipts.KeyHint(bundle)
	if err != nil {
		return nil, err
	}
	if s.Key == nil {
		return s.Bytes(ctx, http.MethodGet, "/v1/public-key?id="+url.QueryEscape(hint), nil)
	}
	keys, err := s.keys(ctx)
	if err != nil {
		return nil, err
	}
	return keys.For(bundle), nil
}

// SupersededBy gives the run's newest receipt, or nil if that is st. It checks each later one.
func (s Server) SupersededBy(ctx context.Context, st *receipts.Statement) (*readback.Receipt, error) {
	run, err := s.Run(ctx, st.Predicate.Run, 0)
	if err != nil {
		return nil, err
	}
	return st.SupersededBy(&run, func(n int) (*receipts.Statement, error) {
		bundle, err := s.Bytes(ctx, http.MethodGet, client.RunPath(run.ID, fmt.Sprintf("/receipt?n=%d", n)), nil)
		if err != nil {
			return nil, err
		}
		key, err := s.KeyFor(ctx, bundle)
		if err != nil {
			return nil, err
		}
		return receipts.Verify(bundle, key)
	})
}

// OlderPack checks a pack with the retired key that the server's rotations lead back to, as [pack.Verify] does with
// a kept checkpoint or nil. As that key may since have been stolen, the newest must vouch for the pack's log.
func (s Server) OlderPack(ctx context.Context, file, kept []byte, other *pack.OtherKeyError) (*pack.Report, error) {
	header, err := Head(ctx, s.API)
	if err != nil {
		return nil, err
	}
	keys, err := receipts.FollowKeys(s.Key, header.Rotations)
	if err != nil {
		return nil, err
	}
	now, err := keys.OpenLatest([]byte(header.Checkpoint))
	if err != nil {
		return nil, err
	}
	trust := pack.Trust{Key: keys.For(other.Signature), Checkpoint: kept}
	found, err := pack.Verify(file, trust)
	if _, is := errors.AsType[*pack.OtherKeyError](err); is {
		return nil, fmt.Errorf("the pack names key %.100q, which this server's log has never had", other.ID)
	} else if err != nil {
		return nil, err
	}
	if !bytes.Equal(keys.At(found.Checkpoint.Size), trust.Key) {
		return nil, fmt.Errorf("the pack's key was not in force when the log had %d leaves", found.Checkpoint.Size)
	}
	proof, err := client.Get[receipts.Consistency](ctx, s.API, fmt.Sprintf("/v1/log/consistency?from=%d&to=%d", found.Checkpoint.Size, now.Size))
	if err == nil {
		err = proof.Check(found.Checkpoint, now)
	}
	if err != nil {
		return nil, fmt.Errorf("the pack's key is retired, and the server's log must begin with the pack's: %w", err)
	}
	found.Checked = append(found.Checked, "that the server's rotations tie the pack's retired key to the given one, and that its log begins with the pack's")
	return found, nil
}
