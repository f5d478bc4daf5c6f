package service

import (
	"context"
	"errors"
	"slices"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/record/blob"
	"github.com/readback/readback/internal/service/authority"
	"github.com/readback/readback/receipts"
	"github.com/readback/readback/receipts/pack"
)

// packAttempts is how often a pack is begun before its run or the key is found too restless.
const packAttempts = 3

var errOvertaken = readback.Unavailablef("the run or the signing key changed while the pack was made; send the request again shortly")

// PackInput names a run. If Since is not 0, the pack proves that the log has only grown from that size.
type PackInput struct {
	ID    string `path:"id"`
	Since uint64 `query:"since" doc:"The size of a checkpoint kept earlier, to prove that the log has only grown since"`
}

// GetPack gives a run's evidence pack.
var GetPack = declare(operation[PackInput, []byte]{
	name: "get-pack", summary: "Download a run's evidence pack",
	who:       who{action: authority.ReadEvidence},
	route:     "GET /v1/runs/{id}/pack",
	wide:      true,
	mediaType: "application/zip",
	do: func(ctx context.Context, s *Service, by token, in PackInput) (file []byte, err error) {
		for range packAttempts {
			if file, err = s.pack(ctx, by, in.ID, in.Since); !errors.Is(err, errOvertaken) {
				break
			}
		}
		switch {
		case errors.Is(err, blob.ErrDamaged):
			err = readback.Gonef("the stored %v", err)
		case errors.Is(err, pack.ErrTooLarge):
			err = readback.Invalidf("%v; download this run's evidence source by source", pack.ErrTooLarge)
		}
		return file, err
	},
})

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
	rotations, keyErr := s.Ledger.Rotations(ctx)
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
	if c.Rotations, err = s.Ledger.Rotations(ctx); err != nil {
		return err
	}
	if c.Checkpoint, err = s.Ledger.Checkpoint(ctx); err != nil {
		return err
	}
	log, err := receipts.ParseCheckpointUnsafe(c.Checkpoint)
	if err != nil {
		return err
	}
	if since > log.Size {
		return readback.Conflictf("the log has %d leaves, and the earlier checkpoint %d: it is of another log, or this one was cut", log.Size, since)
	}
	if since > 0 {
		proof, err := s.consistency(ctx, since, log.Size)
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
		if c.RotationProofs[i], err = s.inclusion(ctx, leaf, log.Size); err != nil {
			return err
		}
	}
	// The receipts themselves come from the store.
	if err := s.Ledger.Sync(ctx); err != nil {
		return err
	}
	c.Receipts = make([]pack.Logged, len(c.Run.Receipts))
	for i, receipt := range c.Run.Receipts {
		if c.Receipts[i].Proof, err = s.inclusion(ctx, receipt.Leaf, log.Size); err != nil {
			return err
		}
		if c.Receipts[i].Bundle, err = s.Store.Leaf(ctx, receipt.Leaf); err != nil {
			return err
		}
	}
	return nil
}

// baselines gives, by source, the values that a run was compared with, leaving out those that are gone.
func (s *Service) baselines(ctx context.Context, by readback.Token, change *readback.Change) (map[string][]byte, error) {
	values := map[string][]byte{}
	if change == nil {
		return values, nil
	}
	for _, c := range change.Sources {
		if c.Baseline == nil || c.Baseline.Compared == "" {
			continue
		}
		r, err := s.Ledger.Record(ctx, by, c.Baseline.Run, 0)
		if err != nil {
			return nil, err
		}
		i := slices.IndexFunc(r.Sources, func(e readback.Evidence) bool { return e.Name == c.Name })
		if i < 0 || authority.RequireContent(by, &r.Run) != nil {
			continue
		}
		e, err := blob.Fetch(ctx, s.Store, r.ID, r.Salt, r.Sources[i])
		if err != nil && !errors.Is(err, blob.ErrDamaged) {
			return nil, err
		}
		values[c.Name] = e.Value
	}
	return values, nil
}
