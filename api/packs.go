package api

import (
	"context"
	"errors"
	"net/http"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/record/blob"
	"github.com/readback/readback/internal/service/authority"
	"github.com/readback/readback/receipts"
	"github.com/readback/readback/receipts/pack"
)

// packAttempts is how often a pack is begun before its run or the key is found too restless.
const packAttempts = 3

var errOvertaken = readback.Problemf(http.StatusServiceUnavailable, "the run or the signing key changed while the pack was made; send the request again shortly")

// Pack gives a run's evidence pack. If since is not 0, the pack proves that the log has only grown from that size.
func (s *Service) Pack(ctx context.Context, by readback.Token, id string, since uint64) (file []byte, err error) {
	if err := authority.Require(by, authority.ReadEvidence); err != nil {
		return nil, err
	}
	for range packAttempts {
		if file, err = s.pack(ctx, by, id, since); !errors.Is(err, errOvertaken) {
			break
		}
	}
	switch {
	case errors.Is(err, blob.ErrDamaged):
		err = readback.Problemf(http.StatusGone, "the stored %v", err)
	case errors.Is(err, pack.ErrTooLarge):
		err = readback.Problemf(http.StatusUnprocessableEntity, "%v; download this run's evidence source by source", pack.ErrTooLarge)
	}
	return file, err
}

func (s *Service) pack(ctx context.Context, by readback.Token, id string, since uint64) ([]byte, error) {
	r, err := s.finished(ctx, by, id)
	if err != nil {
		return nil, err
	}
	c := pack.Contents{Run: &r.Run, Start: r.Start, Salt: r.Salt, PackedAt: s.Clock.Now()}
	if !r.Erased {
		if err := authority.RequireContent(by, &r.Run); err != nil {
			return nil, err
		}
		if c.Contract, err = s.Ledger.Contract(ctx, r.ContractDigest); err != nil {
			return nil, err
		}
		if c.Baselines, err = s.baselines(ctx, by, r.Change); err != nil {
			return nil, err
		}
		c.Stored = func(digest string) ([]byte, error) { return blob.Get(ctx, s.Store, r.ID, r.Salt, digest) }
	}
	if err := s.proveReceipts(ctx, &c, since); err != nil {
		return nil, err
	}
	file, err := c.Build(func(manifest []byte) ([]byte, error) { return s.Ledger.SignManifest(ctx, manifest) })
	if err != nil {
		return nil, err
	}
	// The manifest vouches that nothing up to the checkpoint is left out, which only a later look can show.
	now, runErr := s.finished(ctx, by, id)
	rotations, keyErr := s.KeyRotations(ctx)
	if err := errors.Join(runErr, keyErr); err != nil {
		return nil, err
	}
	if len(now.Receipts) != len(r.Receipts) || now.Erased != r.Erased || len(rotations.Bundles) != len(c.Rotations.Bundles) {
		return nil, errOvertaken
	}
	return file, nil
}

// proveReceipts fills in the parts of a pack that come from the log.
func (s *Service) proveReceipts(ctx context.Context, c *pack.Contents, since uint64) (err error) {
	if c.Rotations, err = s.KeyRotations(ctx); err != nil {
		return err
	}
	if c.Checkpoint, err = s.Checkpoint(ctx); err != nil {
		return err
	}
	log, err := receipts.ParseCheckpointUnsafe(c.Checkpoint)
	if err != nil {
		return err
	}
	if since > log.Size {
		return readback.Problemf(http.StatusConflict, "the log has %d leaves, and the earlier checkpoint %d: it is of another log, or this one was cut", log.Size, since)
	}
	if since > 0 {
		proof, err := s.Consistency(ctx, since, log.Size)
		if err != nil {
			return err
		}
		c.Consistency = &proof
	}
	rotations, err := c.Rotations.Leaves()
	if err != nil {
		return err
	}
	c.RotationProofs = make([]receipts.Inclusion, len(rotations))
	for i, leaf := range rotations {
		if c.RotationProofs[i], err = s.Inclusion(ctx, leaf, log.Size); err != nil {
			return err
		}
	}
	// The receipts themselves come from the store.
	if err := s.Ledger.Sync(ctx); err != nil {
		return err
	}
	c.Receipts = make([]pack.Logged, len(c.Run.Receipts))
	for i, receipt := range c.Run.Receipts {
		if c.Receipts[i].Proof, err = s.Inclusion(ctx, receipt.Leaf, log.Size); err != nil {
			return err
		}
		if c.Receipts[i].Bundle, err = s.Store.Leaf(ctx, receipt.Leaf); err != nil {
			return err
		}
	}
	return nil
}

func (r router) packRoutes() {
	route(r, "GET /v1/runs/{id}/pack", "get-pack", "Download a run's evidence pack", func(ctx context.Context, by token, in *struct {
		RunPath
		Since uint64 `query:"since" doc:"The size of a checkpoint kept earlier, to prove that the log has only grown since"`
	},
	) (*reply[[]byte], error) {
		file, err := r.Pack(ctx, by, in.ID, in.Since)
		return verbatim("application/zip", file, err)
	})
}
