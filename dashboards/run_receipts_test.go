package dashboards

import (
	"strings"
	"testing"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/receipts"
)

func newChainSigner(t *testing.T) *receipts.Signer {
	t.Helper()
	key, err := receipts.NewKey()
	if err != nil {
		t.Fatal(err)
	}
	signer, err := receipts.LoadSigner(key)
	if err != nil {
		t.Fatal(err)
	}
	return signer
}

// signedRun is a refuted run whose receipt is the only leaf of a log.
func signedRun(t *testing.T) (*readback.Run, receipts.Chain) {
	t.Helper()
	signer, salt, now := newChainSigner(t), receipts.NewSalt(), time.Unix(1e9, 0).UTC()
	run := &readback.Run{
		ID: "0b0e3a53-7c53-5b6e-9d0a-1f2e3d4c5b6a", Opening: readback.Opening{Contract: "note", Key: "k"}, OpenedAt: now, Deadline: now,
		Claim: &readback.Claim{Status: readback.StatusDone, At: now}, Verdict: new(readback.Refuted),
		Checks:  []readback.Check{{Name: "written", Result: readback.Fail}},
		Sources: []readback.Evidence{{Name: "notes", Resolved: true, Digest: receipts.Digest(salt, []byte("[]"))}},
	}
	bundle, digest, err := signer.Sign(receipts.Finding{Run: run, Salt: salt, Semantics: "1", Effects: readback.EffectsUnobserved, IssuedAt: now})
	if err != nil {
		t.Fatal(err)
	}
	run.Receipts = []readback.Receipt{{Digest: digest, Verdict: readback.Refuted}}
	var log receipts.Frontier
	log.Append(bundle)
	m := receipts.Chain{Subject: receipts.Subject(run, salt), Receipts: []receipts.Logged{{Bundle: bundle, Proof: receipts.Inclusion{Size: 1}}}}
	if m.Checkpoint, err = signer.SignCheckpoint(receipts.Checkpoint{Origin: "readback/test", Size: 1, Root: log.Root()}); err != nil {
		t.Fatal(err)
	}
	if m.Keys, err = receipts.FollowKeys(signer.PublicKeyPEM(), receipts.Rotations{}); err != nil {
		t.Fatal(err)
	}
	return run, m
}

func TestChainShowsWhatDoesNotMatch(t *testing.T) {
	otherKeys, err := receipts.FollowKeys(newChainSigner(t).PublicKeyPEM(), receipts.Rotations{})
	if err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct {
		alter func(*readback.Run, *receipts.Chain)
		// want has the results for the signature, the log and the record.
		want string
	}{
		"nothing":     {func(*readback.Run, *receipts.Chain) {}, "pass pass pass"},
		"verdict":     {func(r *readback.Run, _ *receipts.Chain) { r.Verdict = new(readback.Verified) }, "pass pass fail"},
		"check":       {func(r *readback.Run, _ *receipts.Chain) { r.Checks[0].Result = readback.Pass }, "pass pass fail"},
		"source":      {func(r *readback.Run, _ *receipts.Chain) { r.Sources[0].Digest = "other" }, "pass pass fail"},
		"claim":       {func(_ *readback.Run, m *receipts.Chain) { m.Subject = []byte("{}") }, "pass pass fail"},
		"leaf":        {func(_ *readback.Run, m *receipts.Chain) { m.Receipts[0].Bundle = append(m.Receipts[0].Bundle, ' ') }, "pass fail pass"},
		"key":         {func(_ *readback.Run, m *receipts.Chain) { m.Keys = otherKeys }, "fail fail unknown"},
		"no material": {func(_ *readback.Run, m *receipts.Chain) { *m = receipts.Chain{} }, "unknown unknown unknown"},
	} {
		run, m := signedRun(t)
		c.alter(run, &m)
		v := &runView{Run: *run, Chain: checkChain(run, m)}
		link := v.Chain[0]
		if got := link.Signature.Result.String() + " " + link.Log.Result.String() + " " + link.Record.Result.String(); got != c.want {
			t.Errorf("%s: %s, not %s: %+v", name, got, c.want, link)
		}
		var page strings.Builder
		if err := runBody(v).Render(t.Context(), &page); err != nil {
			t.Fatal(err)
		}
		warns, vouches := strings.Contains(page.String(), "Do not rely"), strings.Contains(page.String(), "Receipt signed and in the log")
		if warns != strings.Contains(c.want, "fail") || vouches != (name == "nothing") {
			t.Errorf("%s: the page warns: %v, and vouches: %v", name, warns, vouches)
		}
	}
}
