package dashboards

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/readback/readback"
	"github.com/readback/readback/api"
	"github.com/readback/readback/internal/service/authority"
	"github.com/readback/readback/receipts"
)

// checkedReceipts is how many of a run's newest receipts a page checks.
const checkedReceipts = 10

// A proof is how one test of a receipt ended. Its zero value is "not checked".
type proof struct {
	Result readback.Result
	Detail string
}

func proofOf(err error, holds string) proof {
	if err != nil {
		return proof{readback.Fail, err.Error()}
	}
	return proof{readback.Pass, holds}
}

// A chainLink is one receipt, with what came of checking it.
type chainLink struct {
	readback.Receipt
	Number                 int
	Review                 *readback.Review
	Signature, Log, Record proof
}

func (l chainLink) broken() bool {
	return slices.Contains([]readback.Result{l.Signature.Result, l.Log.Result, l.Record.Result}, readback.Fail)
}

func (l chainLink) sound() bool {
	return l.Signature.Result == readback.Pass && l.Log.Result == readback.Pass && l.Record.Result == readback.Pass
}

// logHead is the log's keys and its newest checkpoint.
type logHead struct {
	keys       *receipts.Keyring
	checkpoint []byte
	// size is taken on trust, only to ask for proofs. prove opens the checkpoint properly.
	size uint64
}

func fetchLogHead(ctx context.Context, s *api.Service) (h logHead, _ error) {
	key, err := s.Ledger.PublicKey(ctx, "")
	if err != nil {
		return h, err
	}
	if h.checkpoint, err = s.Checkpoint(ctx); err != nil {
		return h, err
	}
	rotations, err := s.KeyRotations(ctx)
	if err != nil {
		return h, err
	}
	if h.keys, err = receipts.FollowKeys([]byte(key), rotations); err != nil {
		return h, err
	}
	log, err := receipts.ParseCheckpointUnsafe(h.checkpoint)
	h.size = log.Size
	return h, err
}

func (h logHead) prove(inclusion receipts.Inclusion, bundle []byte) proof {
	log, err := h.keys.OpenCheckpoint(h.checkpoint)
	if err == nil {
		err = inclusion.Check(log, bundle)
	}
	return proofOf(err, fmt.Sprintf("Leaf %d is proved against a signed checkpoint of %d.", inclusion.Leaf, log.Size))
}

// chainMaterial is what a run's receipts are checked against.
type chainMaterial struct {
	logHead
	// subject is nil where the token may not see the run's content.
	subject []byte
	// bundles and inclusions are by receipt number.
	bundles    map[int][]byte
	inclusions map[int]receipts.Inclusion
}

func fetchChain(ctx context.Context, s *api.Service, by readback.Token, run *readback.Run) (m chainMaterial, err error) {
	m.bundles, m.inclusions = map[int][]byte{}, map[int]receipts.Inclusion{}
	if m.logHead, err = fetchLogHead(ctx, s); err != nil {
		return m, err
	}
	if authority.SeesContent(by, run) {
		if m.subject, err = s.Subject(ctx, by, string(run.ID)); err != nil {
			return m, err
		}
	}
	for n := len(run.Receipts); n > max(0, len(run.Receipts)-checkedReceipts); n-- {
		if m.inclusions[n], err = s.Inclusion(ctx, run.Receipts[n-1].Leaf, m.size); err != nil {
			return m, err
		}
		bundle, err := s.Receipt(ctx, by, string(run.ID), n)
		if err != nil {
			return m, err
		}
		m.bundles[n] = bundle
	}
	return m, nil
}

// checkChain gives a run's receipts, newest first. One that the material lacks is left unchecked.
func checkChain(run *readback.Run, m chainMaterial) (chain []chainLink) {
	for i, receipt := range slices.Backward(run.Receipts) {
		link := chainLink{Receipt: receipt, Number: i + 1, Review: run.ReviewOf(i + 1)}
		if bundle, ok := m.bundles[link.Number]; ok {
			link.Log = m.prove(m.inclusions[link.Number], bundle)
			statement, err := receipts.Verify(bundle, m.keys.At(receipt.Leaf))
			link.Signature = proofOf(err, "It is by the key that was in force, "+clipText(receipt.KeyID, 12))
			if err == nil {
				link.Record = matchRecord(run, i, statement, m.subject)
			}
		}
		chain = append(chain, link)
	}
	return chain
}

// matchRecord holds the stored run, which the page shows, against what was signed.
func matchRecord(run *readback.Run, i int, signed *receipts.Statement, subject []byte) proof {
	p, previous := signed.Predicate, ""
	if i > 0 {
		previous = run.Receipts[i-1].Digest
	}
	sameCheck := func(a receipts.Check, b readback.Check) bool { return a.Name == b.Name && a.Result == b.Result }
	sameSource := func(a receipts.Source, b readback.Evidence) bool {
		return a.Name == b.Name && a.Resolved == b.Resolved && a.Digest == b.Digest
	}
	var err error
	switch newest := i == len(run.Receipts)-1; {
	case p.Run != run.ID || signed.Digest != run.Receipts[i].Digest:
		err = errors.New("the log holds another receipt than the one on record")
	case p.Supersedes != previous:
		err = errors.New("it does not supersede the receipt before it")
	case p.Verdict != run.Receipts[i].Verdict, newest && (run.Verdict == nil || *run.Verdict != p.Verdict):
		err = fmt.Errorf("the signed verdict is %s", p.Verdict)
	case newest && !(slices.EqualFunc(p.Checks, run.Checks, sameCheck) && slices.EqualFunc(p.Sources, run.Sources, sameSource)):
		err = errors.New("it states other checks or sources than the run has")
	case subject == nil:
		return proofOf(nil, "It states this run and verdict. The claim is withheld, and was not compared.")
	default:
		err = signed.CheckSubject(subject)
	}
	return proofOf(err, "It states this run, its claim and the verdict.")
}

var effectsKnownWords = map[readback.EffectsKnown]string{
	readback.EffectsUnobserved: "unobserved", readback.EffectsSelfReported: "self-reported", readback.EffectsJournalled: "journalled",
}
