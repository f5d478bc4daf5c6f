// Package audit checks a whole log with nothing but one public key. [Export] writes a server's log, and [Audit.Check] reads it.
package audit

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"sync"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/receipts"
)

const (
	maxLine = 16 << 20
	// batchBytes of leaves are held, and their signatures checked side by side.
	batchBytes = 2 << 20
)

// ErrFailed is wrapped by every finding against the log. Any other error means that the audit could not be done.
var ErrFailed = errors.New("the log fails the audit")

func failf(format string, args ...any) error {
	return fmt.Errorf("%w: %w", ErrFailed, fmt.Errorf(format, args...))
}

// Audit is what an auditor brings.
type Audit struct {
	// Key is any one of the log's public keys, as PEM.
	Key []byte
	// Earlier is a signed checkpoint that the auditor kept, or nil for a first audit.
	Earlier  []byte
	Progress Progress
}

// Report is what a log that passed has in it.
type Report struct {
	receipts.Checkpoint
	// Signed is the checkpoint to keep for the next audit.
	Signed    string               `json:"checkpoint"`
	Earlier   *receipts.Checkpoint `json:"earlier,omitzero"`
	Receipts  int                  `json:"receipts"`
	Runs      int                  `json:"runs"`
	Decisions int                  `json:"decisions"`
	Rotations int                  `json:"rotations"`
	Missed    int                  `json:"missed_slots"`
	Standings []Standing           `json:"registrations"`
	// Trusted is what the log cannot show.
	Trusted []string `json:"taken_on_trust"`
}

// CheckServer audits a server's log as it downloads.
func (a Audit) CheckServer(ctx context.Context, server client.API) (Report, error) {
	ctx, cancel := context.WithCancel(ctx)
	r, w := io.Pipe()
	var exporting sync.WaitGroup
	exporting.Go(func() { w.CloseWithError(Export(ctx, server, w, func(_, _ uint64) {})) })
	report, err := a.Check(ctx, r)
	cancel()
	r.CloseWithError(err)
	exporting.Wait()
	return report, err
}

// Check audits an exported log.
func (a Audit) Check(ctx context.Context, export io.Reader) (Report, error) {
	lines := bufio.NewScanner(transform.NewReader(export, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(nil, maxLine)
	p, err := a.begin(lines)
	if err != nil {
		return Report{}, err
	}
	for {
		batch := nextBatch(lines)
		if err := errors.Join(lines.Err(), ctx.Err()); err != nil {
			return Report{}, fmt.Errorf("reading the log after %d leaves: %w", p.tree.Size, err)
		}
		if len(batch) == 0 {
			return p.end()
		}
		if err := p.take(batch); err != nil {
			return Report{}, err
		}
		if a.Progress != nil {
			a.Progress(p.tree.Size, p.Size)
		}
	}
}

func nextBatch(lines *bufio.Scanner) (batch [][]byte) {
	for held := 0; held < batchBytes && lines.Scan(); {
		if line := bytes.TrimSpace(lines.Bytes()); len(line) > 0 {
			batch, held = append(batch, bytes.Clone(line)), held+len(line)
		}
	}
	return batch
}

// A pass is an audit under way.
type pass struct {
	Report
	keys *receipts.Keyring
	tree receipts.Frontier
	history
}

func (a Audit) begin(lines *bufio.Scanner) (*pass, error) {
	if _, err := receipts.FollowKeys(a.Key, receipts.Rotations{}); err != nil {
		return nil, err
	}
	var header Header
	var first []byte
	for len(first) == 0 && lines.Scan() {
		first = bytes.TrimSpace(lines.Bytes())
	}
	if err := lines.Err(); err != nil {
		return nil, err
	}
	if len(first) == 0 {
		return nil, failf("the file was emptied: even a log without leaves has a checkpoint")
	}
	if wire.Unmarshal(first, &header) != nil || header.Format != Format {
		return nil, errors.New("the log does not begin as `readback log export` writes it")
	}
	p := &pass{Report: Report{Signed: header.Checkpoint}, history: newHistory()}
	var err error
	if p.keys, err = receipts.FollowKeys(a.Key, header.Rotations); err != nil {
		return nil, failf("%w", err)
	}
	if p.Checkpoint, err = p.keys.OpenLatest([]byte(header.Checkpoint)); err != nil {
		return nil, failf("%w", err)
	}
	if a.Earlier == nil {
		return p, nil
	}
	// Sizes are compared first, as a cut may have taken the rotation that explains the earlier signature.
	earlier, err := receipts.ParseCheckpointUnsafe(a.Earlier)
	if err != nil {
		return nil, fmt.Errorf("the earlier checkpoint: %w", err)
	}
	if err := p.CanFollow(earlier); err != nil {
		return nil, failf("%w", err)
	}
	if _, err := p.keys.OpenCheckpoint(a.Earlier); err != nil {
		return nil, failf("the earlier checkpoint: %w", err)
	}
	p.Earlier = &earlier
	return p, nil
}

func (p *pass) take(batch [][]byte) error {
	leaves, errs := make([]receipts.Leaf, len(batch)), make([]error, len(batch))
	first, workers := p.tree.Size, runtime.GOMAXPROCS(0)
	var opening sync.WaitGroup
	for worker := range workers {
		opening.Go(func() {
			for i := worker; i < len(batch); i += workers {
				leaves[i], errs[i] = p.keys.OpenLeaf(first+uint64(i), batch[i])
			}
		})
	}
	opening.Wait()
	for i, bundle := range batch {
		err := errs[i]
		if err == nil {
			err = p.follow(leaves[i])
		}
		if err != nil {
			return failf("leaf %d: %w", p.tree.Size, err)
		}
		p.tree.Append(bundle)
		if p.Earlier != nil && p.tree.Size == p.Earlier.Size && p.tree.Root() != p.Earlier.Root {
			return failf("its first %d leaves are not those of the earlier checkpoint: one was dropped, changed or moved", p.Earlier.Size)
		}
	}
	return nil
}

func (p *pass) follow(leaf receipts.Leaf) error {
	switch {
	case leaf.Receipt != nil:
		p.Receipts++
		return p.receipt(leaf.Receipt, p.tree.Size)
	case leaf.Registration != nil:
		return p.register(leaf.Registration, leaf.Digest)
	case leaf.Decision != nil:
		p.Decisions++
		return p.decision(leaf.Decision, leaf.Digest)
	case leaf.Missed != nil:
		p.Missed += leaf.Missed.Count
		return p.missed(leaf.Missed)
	case leaf.Rotation != nil:
		p.Rotations++
		return nil
	}
	return errors.New("it is of a kind that this version cannot audit; upgrade Readback")
}

func (p *pass) end() (Report, error) {
	switch {
	case p.tree.Size < p.Size:
		return Report{}, failf("its checkpoint has %d leaves and only %d are there: some were dropped or cut off", p.Size, p.tree.Size)
	case p.tree.Size > p.Size:
		return Report{}, failf("its checkpoint has %d leaves and %d are there: some were added", p.Size, p.tree.Size)
	case p.tree.Root() != p.Root:
		return Report{}, failf("its leaves do not give its checkpoint's root: one was changed or moved")
	}
	p.Runs, p.Standings = len(p.chains), p.standings()
	if p.Earlier == nil {
		p.Trusted = append(p.Trusted, "that the log was not rewritten before now, as no earlier checkpoint was given")
	}
	p.Trusted = append(p.Trusted,
		"that others are shown the same log; compare checkpoints with them",
		"that each verdict follows from its evidence, which is not in the log; a run's pack has it",
		"that every run got a receipt, as a run is not in the log before its first",
	)
	if len(p.Standings) > 0 {
		p.Trusted = append(p.Trusted,
			"which runs count towards promotion, as their receipts state it, and how many were open at each decision",
			"each decision's counts of negatives, false accepts, labels and scheduled runs, and whether its registration was retired or held after a restore",
		)
	}
	return p.Report, nil
}
