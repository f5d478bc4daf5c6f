package e2e

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/transparency-dev/merkle/proof"
	"github.com/transparency-dev/merkle/rfc6962"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/testkit/servertest"
	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/receipts"
	"github.com/readback/readback/receipts/audit"
)

func (tr *trial) download(path string) []byte {
	tr.t.Helper()
	data, err := tr.Admin.Bytes(tr.t.Context(), http.MethodGet, path, nil)
	must.OK(tr.t, err)
	return data
}

// A logCopy is an export, taken apart.
type logCopy struct {
	audit.Header
	leaves [][]byte
}

func (tr *trial) exportLog() (c logCopy) {
	var file bytes.Buffer
	must.OK(tr.t, audit.Export(tr.t.Context(), tr.Admin, &file, func(_, _ uint64) {}))
	lines := bytes.Split(bytes.TrimSpace(file.Bytes()), []byte("\n"))
	must.OK(tr.t, wire.Unmarshal(lines[0], &c.Header))
	c.leaves = lines[1:]
	return c
}

func (c logCopy) text(t *testing.T) string {
	header, err := wire.Marshal(c.Header)
	must.OK(t, err)
	return string(bytes.Join(append([][]byte{header}, c.leaves...), []byte("\n")))
}

func (c logCopy) with(leaves ...[][]byte) logCopy {
	c.leaves = slices.Concat(leaves...)
	return c
}

// signedBy gives the copy a checkpoint that fits its leaves, as the key's holder could.
func (c logCopy) signedBy(t *testing.T, signer *receipts.Signer) logCopy {
	head, err := receipts.ParseCheckpointUnsafe([]byte(c.Checkpoint))
	must.OK(t, err)
	var tree receipts.Frontier
	for _, leaf := range c.leaves {
		tree.Append(leaf)
	}
	signed, err := signer.SignCheckpoint(receipts.Checkpoint{Origin: head.Origin, Size: tree.Size, Root: tree.Root()})
	must.OK(t, err)
	c.Checkpoint = string(signed)
	return c
}

func signerOf(t *testing.T, pem []byte, err error) *receipts.Signer {
	must.OK(t, err)
	signer, err := receipts.LoadSigner(pem)
	must.OK(t, err)
	return signer
}

func TestAuditNamesWhatWasDoneToTheLog(t *testing.T) {
	tr := newTrial(t, servertest.Start(t), "audited")
	tr.register(0)
	tr.batch("good", enough, flawless)
	tr.want(readback.Promote, enough)
	promoted := tr.exportLog()
	overturned := tr.Finished(t, runOfReceipt(t, tr, promoted.leaves[enough+1]))
	_, err := client.Post[readback.Run](t.Context(), tr.Token(t, "rita", readback.RoleReviewer), client.RunPath(overturned.ID, "/reviews"),
		rpc.ReviewRequest{Action: readback.ReviewOverturn, Receipt: overturned.Receipts[0].Digest, Note: "not done"})
	must.OK(t, err)
	tr.batch("bad", enough, failing)
	tr.want(readback.Demote, 2*enough)

	key, whole := tr.download("/v1/public-key"), tr.exportLog()
	earlier, all := []byte(promoted.Checkpoint), whole.leaves
	saved := func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") + "\r\n" }
	got, err := audit.Audit{Key: key, Earlier: []byte(saved(promoted.Checkpoint))}.Check(t.Context(), strings.NewReader(saved(whole.text(t))))
	must.OK(t, err)
	if s := got.Standings[0]; got.Runs != 3*enough || got.Receipts != 3*enough+1 || s.Decision != readback.Demote || s.Failures != enough+1 || s.Due != "" {
		t.Errorf("the audit found %+v", got)
	}

	pem, err := os.ReadFile(tr.Dir.Path("keys/signing.pem"))
	own := signerOf(t, pem, err)
	pem, err = receipts.NewKey()
	other := signerOf(t, pem, err)

	var bundle struct {
		Envelope struct {
			Payload []byte `json:"payload"`
		} `json:"dsseEnvelope"`
	}
	must.OK(t, wire.Unmarshal(all[3], &bundle))
	encode, payload := base64.StdEncoding.EncodeToString, bundle.Envelope.Payload
	changed := bytes.Replace(all[3], []byte(encode(payload)), []byte(encode(bytes.Replace(payload, []byte("REFUTED"), []byte("UNKNOWN"), 1))), 1)

	// The decision is true to the inputs that it states, but comes straight after the registration.
	at := slices.IndexFunc(all, func(leaf []byte) bool { _, _, err := receipts.VerifyDecision(leaf, key); return err == nil })
	decision, _, err := receipts.VerifyDecision(all[at], key)
	must.OK(t, err)
	decision.Leaf = enough + 1
	unearned, _, err := own.SignDecision(*decision)
	must.OK(t, err)
	second := tr.Finished(t, overturned.ID).Receipts[1].Leaf

	for name, c := range map[string]struct {
		log     logCopy
		earlier []byte
		cause   string
	}{
		"a dropped receipt":          {whole.with(all[:2], all[3:enough]).signedBy(t, own), []byte(whole.with(all[:5]).signedBy(t, own).Checkpoint), "not those of the earlier checkpoint"},
		"a dropped leaf in a file":   {whole.with(all[:2], all[3:]), nil, "an earlier leaf was dropped"},
		"a dropped first receipt":    {whole.with(all[:enough], all[second:second+1]).signedBy(t, own), nil, "not the run's previous receipt"},
		"a doubled receipt":          {whole.with(all[:2], all[1:2]).signedBy(t, own), nil, "second first receipt"},
		"a changed leaf":             {whole.with(all[:3], [][]byte{changed}, all[4:]), nil, "leaf 3: the signature does not match"},
		"moved leaves":               {whole.with(all[1:2], all[:1], all[2:]), nil, "do not give its checkpoint's root"},
		"a cut file":                 {whole.with(all[:9]), nil, "only 9 are there"},
		"a cut log":                  {whole.with(all[:9]).signedBy(t, own), earlier, "was cut"},
		"an emptied log":             {whole.with().signedBy(t, own), earlier, "was emptied"},
		"a swapped key":              {whole.signedBy(t, other), nil, "not signed by key"},
		"a changed checkpoint":       {whole, bytes.Replace(earlier, fmt.Appendf(nil, "\n%d\n", len(promoted.leaves)), []byte("\n7\n"), 1), "changed after signing"},
		"a decision without its due": {whole.with(all[:enough+1], [][]byte{unearned}).signedBy(t, own), nil, "does not follow from the receipts"},
	} {
		_, err := audit.Audit{Key: key, Earlier: c.earlier}.Check(t.Context(), strings.NewReader(c.log.text(t)))
		if !errors.Is(err, audit.ErrFailed) || !strings.Contains(err.Error(), c.cause) {
			t.Errorf("%s: got %v, want %q", name, err, c.cause)
		}
	}
}

func runOfReceipt(t *testing.T, tr *trial, receipt []byte) readback.RunID {
	statement, err := receipts.Verify(receipt, tr.download("/v1/public-key"))
	must.OK(t, err)
	return statement.Predicate.Run
}

func plainHashes(hashes []tlog.Hash) (plain [][]byte) {
	for _, h := range hashes {
		plain = append(plain, h[:])
	}
	return plain
}

func TestAnyKeyOfTheLogChecksAllOfIt(t *testing.T) {
	tr := newTrial(t, servertest.Start(t), "rotated")
	var keys, kept [][]byte
	for i := range 3 {
		keys, kept = append(keys, tr.download("/v1/public-key")), append(kept, tr.download("/v1/log/checkpoint"))
		rotated := make(chan error)
		go func() {
			_, err := client.Post[receipts.Rotation](t.Context(), tr.Admin, "/v1/log/rotations", nil)
			rotated <- err
		}()
		tr.batch(fmt.Sprint("round", i), 5, flawless)
		must.OK(t, <-rotated)
		if i == 1 {
			tr.Restart(t)
		}
	}
	keys = append(keys, tr.download("/v1/public-key"))
	for i, key := range keys {
		got, err := audit.Audit{Key: key, Earlier: kept[i%len(kept)]}.CheckServer(t.Context(), tr.Admin)
		if err != nil || got.Rotations != 3 || got.Receipts != enough+15 || i > 0 && bytes.Equal(key, keys[i-1]) {
			t.Errorf("with key %d: %+v, %v", i, got, err)
		}
	}

	whole := tr.exportLog()
	ring, err := receipts.FollowKeys(keys[0], whole.Rotations)
	must.OK(t, err)
	head, err := ring.OpenCheckpoint([]byte(whole.Checkpoint))
	must.OK(t, err)
	var tree receipts.Frontier
	for i, leaf := range whole.leaves {
		in, err := client.Get[receipts.Inclusion](t.Context(), tr.Admin, fmt.Sprintf("/v1/log/inclusion?leaf=%d&size=%d", i, head.Size))
		must.OK(t, errors.Join(err, in.Check(head, leaf)))
		must.OK(t, proof.VerifyInclusion(rfc6962.DefaultHasher, in.Leaf, head.Size, rfc6962.DefaultHasher.HashLeaf(leaf), plainHashes(in.Hashes), head.Root[:]))
		tree.Append(leaf)
		then := receipts.Checkpoint{Origin: head.Origin, Size: tree.Size, Root: tree.Root()}
		grown, err := client.Get[receipts.Consistency](t.Context(), tr.Admin, fmt.Sprintf("/v1/log/consistency?from=%d&to=%d", then.Size, head.Size))
		must.OK(t, errors.Join(err, grown.Check(then, head)))
		must.OK(t, proof.VerifyConsistency(rfc6962.DefaultHasher, then.Size, head.Size, plainHashes(grown.Hashes), then.Root[:], head.Root[:]))
		if then.Root[0]++; in.Check(head, leaf[1:]) == nil || grown.Check(then, head) == nil {
			t.Errorf("a proof at leaf %d fits other bytes", i)
		}
	}

	pem, err := os.ReadFile(tr.Dir.Path("keys/signing.pem"))
	retired := signerOf(t, pem, err)
	if _, err := ring.OpenCheckpoint([]byte(whole.signedBy(t, retired).Checkpoint)); err == nil {
		t.Error("a retired key signed a checkpoint")
	}
	leaves, err := whole.Leaves()
	must.OK(t, err)
	if then, err := whole.Within(leaves[1]); err != nil || len(then.Bundles) != 1 {
		t.Errorf("%d rotations come before the second: %v", len(then.Bundles), err)
	}
	for _, size := range []uint64{0, leaves[0]} {
		cut := whole.with(whole.leaves[:size]).signedBy(t, retired).text(t)
		if _, err := (audit.Audit{Key: keys[3]}).Check(t.Context(), strings.NewReader(cut)); !errors.Is(err, audit.ErrFailed) || !strings.Contains(err.Error(), "older than the last key rotation") {
			t.Errorf("cut to %d leaves by a retired key: %v", size, err)
		}
	}
	if _, err := ring.OpenLeaf(head.Size, whole.leaves[0]); err == nil {
		t.Error("a retired key signed a leaf")
	}
	pem, err = receipts.NewKey()
	if _, err := receipts.FollowKeys(signerOf(t, pem, err).PublicKeyPEM(), whole.Rotations); err == nil {
		t.Error("the rotations lead to another log's key")
	}
	if _, err := receipts.FollowKeys(keys[0], receipts.Rotations{Bundles: slices.Delete(whole.Bundles, 1, 2)}); err == nil {
		t.Error("a rotation was not missed")
	}
}
