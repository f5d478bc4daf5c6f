package receipts

import (
	"bytes"
	"crypto/elliptic"
	"encoding/base64"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/sigstore/sigstore/pkg/cryptoutils"
	"pgregory.net/rapid"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/testkit/must"
	_ "github.com/readback/readback/internal/testkit/seed"
	"github.com/readback/readback/internal/wire"
)

var opened = time.Date(2027, 1, 2, 3, 4, 5, 600, time.UTC)

func newSigner() *Signer { return must.Get(LoadSigner(must.Get(NewKey()))) }

// finding has SECRET in every place that a receipt must not show.
func finding() Finding {
	evidence := readback.Evidence{
		Name: "refunds", Resolved: true, Rung: "http", ReadAt: opened.Add(time.Minute), Digest: "hmac-sha256:e1",
		Location: "https://pay.example/SECRET", Detail: "SECRET", Value: json.RawMessage(`["SECRET"]`),
	}
	return Finding{
		Salt: "SECRET-salt", Semantics: "1", Effects: readback.EffectsSelfReported, IssuedAt: opened.Add(2 * time.Minute),
		Run: &readback.Run{
			ID: "run-1", ContractDigest: "sha256:c1", Family: "payments", OpenedBy: "planner", OpenedAt: opened, Deadline: opened.Add(time.Hour),
			Opening: readback.Opening{
				Contract: "refund", Key: "SECRET<é>", Params: json.RawMessage(`{"z": "SECRET\u00e9", "a": 9007199254740993, "f": 1.50}`),
				Versions: readback.Versions{"prompt": "7", "model": "m"}, Negative: true,
			},
			Claim:   &readback.Claim{Status: readback.StatusDone, Output: json.RawMessage(`{"id":"SECRET"}`), By: "agent", At: opened.Add(time.Second)},
			Verdict: new(readback.Refuted), Summary: "SECRET",
			Checks: []readback.Check{{
				Name: "once", Result: readback.Fail, Expect: "SECRET", Detail: "SECRET", Values: []readback.Value{{Expr: "SECRET", Value: "SECRET"}},
			}},
			Sources:  []readback.Evidence{evidence, {Name: "mail", Rung: "http", Reason: readback.ReasonAuth, Detail: "SECRET"}},
			Before:   []readback.Evidence{evidence},
			Effects:  []readback.Effect{{Name: "read"}, {Name: "SECRET", Forbidden: true}},
			Receipts: []readback.Receipt{{Digest: "sha256:r0"}, {Digest: "sha256:r1"}},
		},
	}
}

func sign(tb testing.TB, s *Signer, f Finding) (bundle []byte, digest string) {
	tb.Helper()
	bundle, digest, err := s.Sign(f)
	if err != nil {
		tb.Fatal(err)
	}
	return bundle, digest
}

func wantError(t *testing.T, err error, cause string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), cause) {
		t.Errorf("got error %v; want one with %q", err, cause)
	}
}

func TestReceiptStatesTheFindingAndNoValues(t *testing.T) {
	s, f := newSigner(), finding()
	bundle, digest := sign(t, s, f)
	source := Source{Name: "refunds", Rung: "http", Resolved: true, ReadAt: opened.Add(time.Minute), Digest: "hmac-sha256:e1"}
	want := &Statement{Digest: digest, SubjectDigest: digestOf(Subject(f.Run, f.Salt)), Predicate: Predicate{
		Run: "run-1", Verdict: readback.Refuted, Semantics: "1", Contract: Contract{Name: "refund", Digest: "sha256:c1"}, Family: "payments",
		Versions: f.Run.Versions, Negative: true, OpenedBy: "planner", OpenedAt: opened, Deadline: opened.Add(time.Hour),
		Claim: &Claim{Status: "done", By: "agent", At: opened.Add(time.Second)}, Checks: []Check{{"once", readback.Fail}},
		Sources: []Source{source, {Name: "mail", Rung: "http", Reason: "auth"}}, Before: []Source{source},
		Effects: Effects{Known: "self_reported", ForbiddenSeen: true}, IssuedAt: f.IssuedAt, Supersedes: "sha256:r1",
	}}
	for _, saved := range [][]byte{bundle, []byte("\ufeff" + strings.ReplaceAll(string(bundle), ",", ",\r\n  ") + "\r\n")} {
		if diff := cmp.Diff(want, must.Get(Verify(saved, s.PublicKeyPEM()))); diff != "" {
			t.Errorf("(-want +got):\n%s", diff)
		}
	}
	if payload := must.Get(signedPayload(bundle, s.PublicKeyPEM())); bytes.Contains(payload, []byte("SECRET")) || bytes.Contains(bundle, []byte("SECRET")) {
		t.Errorf("the receipt shows a value: %s", payload)
	}
}

func TestReceiptNamesTheTestedTreeUnlessTheRunIsSensitive(t *testing.T) {
	s, f := newSigner(), finding()
	f.Run.Sources[0].Tree = "4b825d"
	for sensitive, want := range map[bool]string{false: "4b825d", true: ""} {
		f.Run.Sensitive = sensitive
		bundle, _ := sign(t, s, f)
		if got := must.Get(Verify(bundle, s.PublicKeyPEM())).Predicate.Sources[0].Tree; got != want {
			t.Errorf("sensitive %v: the tree is %q", sensitive, got)
		}
	}
}

func TestSubjectIsFrozen(t *testing.T) {
	const fields = `"salt":"s","run":"run-1","contract":"refund","contract_digest":"sha256:c1","key":"SECRET<é>",`
	const opening = `"opened_by":"planner","opened_at":"2027-01-02T03:04:05.0000006Z"`
	const claimed = `{"type":"urn:readback:claim:v1",` + fields +
		`"params":{"z":"SECRET\u00e9","a":9007199254740993,"f":1.50},"versions":{"model":"m","prompt":"7"},` + opening +
		`,"claim":{"status":"done","output":{"id":"SECRET"},"by":"agent","at":"2027-01-02T03:04:06.0000006Z"}}`
	const unclaimed = `{"type":"urn:readback:run:v1",` + fields + `"params":null,"versions":{},` + opening + `}`
	check := func(run *readback.Run, want string) {
		t.Helper()
		var stored readback.Run
		if err := wire.Unmarshal(must.Get(wire.Marshal(run)), &stored); err != nil {
			t.Fatal(err)
		}
		stored.OpenedAt, stored.Verdict, stored.Effects = stored.OpenedAt.In(time.FixedZone("", 3600)), nil, nil
		for _, r := range []*readback.Run{run, &stored} {
			if got := string(Subject(r, "s")); got != want {
				t.Errorf("got  %s\nwant %s", got, want)
			}
		}
	}
	run := finding().Run
	check(run, claimed)
	run.Claim, run.Params, run.Versions = nil, nil, readback.Versions{}
	check(run, unclaimed)
}

func TestDigest(t *testing.T) {
	// RFC 4231, case 2.
	if got := Digest("Jefe", []byte("what do ya want for nothing?")); got != "hmac-sha256:5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843" {
		t.Error(got)
	}
	if a, b := NewSalt(), NewSalt(); a == b || len(a) < 26 {
		t.Errorf("salts %q and %q", a, b)
	}
}

func TestCheckSubject(t *testing.T) {
	s, f := newSigner(), finding()
	bundle, _ := sign(t, s, f)
	st := must.Get(Verify(bundle, s.PublicKeyPEM()))
	if err := st.CheckSubject(Subject(f.Run, f.Salt)); err != nil {
		t.Error(err)
	}
	wantError(t, st.CheckSubject(Subject(f.Run, "another salt")), "not about this subject")
	wantError(t, st.CheckSubject(append(Subject(f.Run, f.Salt), '\n')), "line ending")
}

func TestSignRefuses(t *testing.T) {
	s := newSigner()
	for cause, spoil := range map[string]func(*Finding){
		"no verdict":         func(f *Finding) { f.Run.Verdict = nil },
		"without a salt":     func(f *Finding) { f.Salt = "" },
		"encode the subject": func(f *Finding) { f.Run.Params = json.RawMessage("{") },
		"forbidden effect":   func(f *Finding) { *f.Run.Verdict = readback.Verified },
		`check "once"`:       func(f *Finding) { *f.Run.Verdict, f.Run.Effects = readback.Verified, nil },
		`source "mail"`:      func(f *Finding) { *f.Run.Verdict, f.Run.Effects, f.Run.Checks = readback.Verified, nil, nil },
	} {
		f := finding()
		spoil(&f)
		_, _, err := s.Sign(f)
		wantError(t, err, cause)
	}
}

// edited gives a bundle whose statement has one replacement, under the old signature or a new one.
func edited(s *Signer, bundle []byte, from, to string, signAgain bool) []byte {
	payload := must.Get(signedPayload(bundle, s.PublicKeyPEM()))
	changed := bytes.Replace(payload, []byte(from), []byte(to), 1)
	if !signAgain {
		return bytes.Replace(bundle, base64.StdEncoding.AppendEncode(nil, payload), base64.StdEncoding.AppendEncode(nil, changed), 1)
	}
	head, _, _ := strings.Cut(string(bundle), `"dsseEnvelope":`)
	return []byte(head + `"dsseEnvelope":` + string(must.Get(s.envelopes.SignMessage(bytes.NewReader(changed)))) + "}")
}

func TestVerifyNamesTheCause(t *testing.T) {
	s := newSigner()
	bundle, _ := sign(t, s, finding())
	foreign, _ := sign(t, newSigner(), finding())
	outside := func(from, to string) []byte { return bytes.Replace(bundle, []byte(from), []byte(to), 1) }
	inside := func(from, to string) []byte { return edited(s, bundle, from, to, true) }
	const verdict = `"verdict":"REFUTED",`
	for _, c := range []struct {
		cause  string
		bundle []byte
	}{
		{"not a Sigstore bundle", nil},
		{"not a Sigstore bundle", bundle[:len(bundle)/2]},
		{"not a receipt", []byte(`{"title":"Not Found"}`)},
		{"not by this key", foreign},
		{"changed after signing", edited(s, bundle, "REFUTED", "UNKNOWN", false)},
		{"no dsseEnvelope", outside("dsseEnvelope", "DsseEnvelope")},
		{"payload type", outside(payloadType, "text/plain")},
		{"duplicate", outside(`"payload":`, `"payload":"e30=","payload":`)},
		{"2 signatures", outside(`"signatures":[`, `"signatures":[{},`)},
		{"statement type", inside("Statement/v1", "Statement/v0.1")},
		{"predicate type", inside(PredicateType, "urn:readback:decision:v1")},
		{"exactly one subject", inside(`"subject":[`, `"subject":[{},`)},
		{"no predicate", inside(`"predicate":`, `"other":`)},
		{"duplicate", inside(verdict, verdict+`"verdict":"UNKNOWN",`)},
		{"no verdict", inside(verdict, "")},
		{"no verdict", inside(verdict, `"verdict":null,`)},
		{"no verdict", inside(verdict, `"Verdict":"REFUTED",`)},
		{"not a verdict", inside("REFUTED", "fine")},
		{"names no run", inside(`"run":"run-1",`, "")},
		{"VERIFIED though", inside("REFUTED", "VERIFIED")},
	} {
		_, err := Verify(c.bundle, s.PublicKeyPEM())
		wantError(t, err, c.cause)
	}
}

func TestWrongKindsOfKey(t *testing.T) {
	private, public, err := cryptoutils.GeneratePEMEncodedECDSAKeyPair(elliptic.P384(), nil)
	if err != nil {
		t.Fatal(err)
	}
	_, err = LoadSigner(private)
	wantError(t, err, "P-256")
	_, err = LoadSigner(public)
	wantError(t, err, "not an unencrypted private key")
	_, err = Verify(nil, public)
	wantError(t, err, "P-256")
	_, err = Verify(nil, private)
	wantError(t, err, "not a public key")
}

func TestAChangedByteFailsOrChangesNothing(t *testing.T) {
	s := newSigner()
	bundle, _ := sign(t, s, finding())
	want := must.Get(Verify(bundle, s.PublicKeyPEM()))
	rapid.Check(t, func(t *rapid.T) {
		// One case strides over the whole bundle, so that the cases together touch about every byte.
		const stride = 64
		flip := rapid.ByteMin(1).Draw(t, "flip")
		for i := int(rapid.Uint32().Draw(t, "first") % stride); i < len(bundle); i += stride {
			changed := bytes.Clone(bundle)
			changed[i] ^= flip
			if got, err := Verify(changed, s.PublicKeyPEM()); err == nil && !cmp.Equal(want, got) {
				t.Fatalf("byte %d: %s", i, cmp.Diff(want, got))
			}
		}
	})
}

func TestCosignAgrees(t *testing.T) {
	cosign, err := exec.LookPath("cosign")
	if err != nil {
		if os.Getenv("CI") == "true" {
			t.Fatal(err)
		}
		t.Skip("cosign is not on PATH")
	}
	s, f := newSigner(), finding()
	bundle, _ := sign(t, s, f)
	subject, key := Subject(f.Run, f.Salt), s.PublicKeyPEM()
	for name, c := range map[string]struct {
		bundle, subject, key []byte
		refusal              string
	}{
		"as issued":       {bundle, subject, key, ""},
		"a changed byte":  {edited(s, bundle, "run-1", "run-2", false), subject, key, "signature"},
		"another subject": {bundle, Subject(f.Run, "another salt"), key, "digest"},
		"another key":     {bundle, subject, newSigner().PublicKeyPEM(), "signature"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			for file, data := range map[string][]byte{"receipt.json": c.bundle, "subject.json": c.subject, "key.pem": c.key} {
				if err := os.WriteFile(filepath.Join(dir, file), data, 0o600); err != nil {
					t.Fatal(err)
				}
			}
			cmd := exec.CommandContext(t.Context(), cosign, "verify-blob-attestation", "--key", "key.pem", "--bundle", "receipt.json",
				"--insecure-ignore-tlog", "--type", PredicateType, "subject.json")
			cmd.Dir, cmd.Env = dir, []string{"HOME=" + dir}
			out, err := cmd.CombinedOutput()
			t.Logf("%s", out)
			if (err == nil) != (c.refusal == "") || !bytes.Contains(out, []byte(c.refusal)) {
				t.Errorf("cosign ended with %v; want the refusal %q", err, c.refusal)
			}
		})
	}
}

func BenchmarkSign(b *testing.B) {
	s, f := newSigner(), finding()
	b.ReportAllocs()
	for b.Loop() {
		sign(b, s, f)
	}
}
