package pack

import (
	"archive/zip"
	"bytes"
	"crypto/elliptic"
	"encoding/asn1"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"math/big"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/mod/sumdb/tlog"
	"pgregory.net/rapid"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/internal/testkit/must"
	_ "github.com/readback/readback/internal/testkit/seed"
	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/receipts"
	"github.com/readback/readback/verifiers/rungs"
)

func newSigner() *receipts.Signer { return must.Get(receipts.LoadSigner(must.Get(receipts.NewKey()))) }

var (
	opened = time.Date(2027, 1, 2, 3, 4, 5, 6, time.UTC)
	rules  = must.Get(rungs.Format.Parse("", []byte(`{name: count, params: {by: int}, sources: {rows: {http: {url: "https://a.example/"}}},
  checks: [{name: grew, expect: "size(rows) >= size(before.rows) + params.by && run.key == 'k' && claim.output.ok"}]}`)))
)

const salt = "salt"

// An issuer is a log with one run, and will sign what an honest server would not.
type issuer struct {
	signer    *receipts.Signer
	trust     Trust
	run       readback.Run
	start     []readback.Evidence
	semantics string
	leaves    [][]byte
	hashes    []tlog.Hash
	rotations receipts.Rotations
}

func rows(value string) []readback.Evidence {
	picture := []byte("picture of " + value)
	return []readback.Evidence{{
		Name: "rows", Rung: "http", Resolved: true, Whole: readback.BasisPlain, Value: []byte(value), Digest: receipts.Digest(salt, []byte(value)),
		Attachments: []readback.Attachment{{Name: "page.png", Data: picture, Digest: receipts.Digest(salt, picture)}},
	}}
}

func newIssuer(value string) *issuer {
	s := &issuer{signer: newSigner(), semantics: contract.Semantics, run: readback.Run{
		ID: "run", Opening: readback.Opening{Contract: "count", Key: "k", Params: []byte(`{"by":0}`)}, ContractDigest: rules.Digest, OpenedAt: opened,
		Claim: &readback.Claim{Status: readback.StatusDone, Output: []byte(`{"ok":true}`)}, Before: rows("[1,2]"),
	}}
	s.trust.Key = s.signer.PublicKeyPEM()
	s.append([]byte("another run's receipt"))
	s.read(value)
	return s
}

func (s *issuer) read(value string) {
	r := &s.run
	j := rules.Judge(contract.Facts{Key: r.Key, OpenedAt: r.OpenedAt, Params: r.Params, Claim: r.Claim, Before: r.Before}, rows(value))
	r.Checks, r.Sources = j.Checks, j.Sources
}

func (s *issuer) ReadHashes(indexes []int64) (hashes []tlog.Hash, _ error) {
	for _, i := range indexes {
		hashes = append(hashes, s.hashes[i])
	}
	return hashes, nil
}

func (s *issuer) size() int64 { return int64(len(s.leaves)) }

func (s *issuer) append(leaf []byte) uint64 {
	s.hashes = append(s.hashes, must.Get(tlog.StoredHashes(s.size(), leaf, s))...)
	s.leaves = append(s.leaves, leaf)
	return uint64(s.size() - 1)
}

func (s *issuer) issue(verdict readback.Verdict) *issuer {
	s.run.Verdict = &verdict
	bundle, digest, err := s.signer.Sign(receipts.Finding{Run: &s.run, Salt: salt, Semantics: s.semantics, Start: s.start, IssuedAt: opened})
	s.run.Receipts = append(s.run.Receipts, readback.Receipt{Digest: digest, Leaf: s.append(must.Get(bundle, err))})
	return s
}

func (s *issuer) review(action readback.ReviewAction) *issuer {
	s.run.Reviews = append(s.run.Reviews, readback.Review{Action: action, By: "rita", Issued: len(s.run.Receipts) + 1, EarlierSources: s.run.Sources})
	return s
}

func (s *issuer) with(change func(*issuer)) *issuer {
	change(s)
	return s
}

func (s *issuer) rotate() {
	next := newSigner()
	bundle := must.Get(s.signer.SignRotation(next, &receipts.Rotation{Leaf: uint64(s.size())}))
	s.append(bundle)
	s.signer, s.rotations.Bundles = next, append(s.rotations.Bundles, bundle)
}

func (s *issuer) checkpoint() []byte {
	return must.Get(s.signer.SignCheckpoint(receipts.Checkpoint{Origin: "log", Size: uint64(s.size()), Root: must.Get(tlog.TreeHash(s.size(), s))}))
}

func (s *issuer) contents() Contents {
	c := Contents{Run: &s.run, Start: s.start, Salt: salt, Contract: rules.Canonical(), Checkpoint: s.checkpoint(), Rotations: s.rotations, PackedAt: opened}
	for _, leaf := range must.Get(s.rotations.Leaves()) {
		c.RotationProofs = append(c.RotationProofs, receipts.Inclusion{Leaf: leaf, Size: uint64(s.size()), Hashes: must.Get(tlog.ProveRecord(s.size(), int64(leaf), s))})
	}
	for _, r := range s.run.Receipts {
		proof := receipts.Inclusion{Leaf: r.Leaf, Size: uint64(s.size()), Hashes: must.Get(tlog.ProveRecord(s.size(), int64(r.Leaf), s))}
		c.Receipts = append(c.Receipts, Logged{s.leaves[r.Leaf], proof})
	}
	return c
}

func (s *issuer) pack() []byte { return must.Get(s.contents().Build(s.signer.SignManifest)) }

// overturned has a VERIFIED that a reviewer has overturned, and a key rotation between the two.
func overturned() *issuer {
	return newIssuer("[1,2,3]").issue(readback.Verified).with((*issuer).rotate).review(readback.ReviewOverturn).issue(readback.Refuted)
}

func zipOf(m members) []byte {
	var file bytes.Buffer
	return must.Get(&file, m.write(&file)).Bytes()
}

func refused(t *testing.T, file []byte, trust Trust, cause string) {
	t.Helper()
	if _, err := Verify(file, trust); err == nil || !strings.Contains(err.Error(), cause) {
		t.Errorf("got %v, want the cause %q", err, cause)
	}
}

func TestVerdictsAreJudgedAgain(t *testing.T) {
	const verified, refuted, unknown = readback.Verified, readback.Refuted, readback.Unknown
	const confirm, overturn, reread = readback.ReviewConfirm, readback.ReviewOverturn, readback.ReviewReread
	good, bad := func() *issuer { return newIssuer("[1,2,3]") }, func() *issuer { return newIssuer("[1]") }
	forbid := func(s *issuer) { s.run.Effects = []readback.Effect{{Name: "purge", Forbidden: true}} }
	empty := func(s *issuer) { s.run.Before = rows("[]"); s.read("[]") }
	for name, c := range map[string]struct {
		*issuer
		because, cause string
	}{
		"verified":               {issuer: good().issue(verified)},
		"refuted":                {issuer: bad().issue(refuted)},
		"empty":                  {issuer: good().with(empty).issue(unknown)},
		"read again":             {issuer: bad().issue(refuted).review(reread).with(func(s *issuer) { s.read("[1,2]") }).issue(verified)},
		"late effect":            {issuer: good().issue(verified).with(forbid).issue(refuted), because: "forbidden effect"},
		"overturned":             {issuer: overturned(), because: "rita overturned VERIFIED"},
		"overturned twice":       {issuer: overturned().review(overturn).issue(unknown), because: "rita overturned REFUTED"},
		"overturn confirmed":     {issuer: overturned().review(confirm).issue(refuted), because: "rita confirmed"},
		"false pass":             {issuer: bad().with(func(s *issuer) { s.run.Checks[0].Result = readback.Pass }).issue(verified), cause: `check "grew" ended pass, but the evidence gives fail`},
		"check left out":         {issuer: bad().with(func(s *issuer) { s.run.Checks = nil }).issue(verified), cause: "not those of the contract"},
		"empty taken for read":   {issuer: good().with(empty).with(func(s *issuer) { s.run.Sources[0].Resolved = true }).issue(verified), cause: `resolved: true of source "rows"`},
		"refuted for nothing":    {issuer: good().issue(refuted), cause: "says REFUTED, but the evidence gives VERIFIED"},
		"older receipt is false": {issuer: good().issue(unknown).issue(verified), cause: "receipt 1: it says UNKNOWN"},
		"confirm that changes":   {issuer: overturned().review(confirm).issue(verified), cause: "rita confirmed"},
		"overturn to UNKNOWN":    {issuer: good().issue(verified).review(overturn).issue(unknown), cause: "which gives REFUTED"},
		"review of nothing":      {issuer: good().review(overturn).issue(refuted), cause: "no receipt to review"},
		"effect forgotten":       {issuer: good().with(forbid).issue(refuted).with(func(s *issuer) { s.run.Effects = nil }).issue(verified), cause: "leaves out the forbidden effect"},
	} {
		t.Run(name, func(t *testing.T) {
			if c.cause != "" {
				refused(t, c.pack(), c.trust, c.cause)
				return
			}
			r := must.Get(Verify(c.pack(), c.trust))
			if got := r.Newest(); r.Verdict != *c.run.Verdict || got.Judged == nil || !strings.Contains(got.Because, c.because) || (c.because == "") != (*got.Judged == r.Verdict) {
				t.Errorf("got %s, %+v", r.Verdict, got)
			}
		})
	}
}

func TestOldWorkCannotBePassedOffAsNew(t *testing.T) {
	old := func(is readback.Newness, verdict readback.Verdict, cause readback.Cause) *issuer {
		return newIssuer("[1,2]").with(func(s *issuer) { s.start, s.run.New, s.run.Cause = rows("[1,2]"), is, cause }).issue(verdict)
	}
	honest := old(readback.NewAlreadyTrue, readback.Unknown, readback.CauseAlreadyTrue)
	if r := must.Get(Verify(honest.pack(), honest.trust)); *r.Newest().Judged != readback.Unknown {
		t.Errorf("%+v", r)
	}
	forged := old(readback.NewShown, readback.Verified, "")
	refused(t, forged.pack(), forged.trust, "the evidence of the start gives")
}

func TestWhatCannotBeJudgedIsSaid(t *testing.T) {
	erased := overturned().with(func(s *issuer) { s.run.Erased = true })
	for said, s := range map[string]*issuer{
		"the run was erased":  erased,
		`judged by rules "0"`: newIssuer("[1]").with(func(s *issuer) { s.semantics = "0" }).issue(readback.Refuted),
	} {
		r := must.Get(Verify(s.pack(), s.trust))
		if r.Verdict != readback.Refuted || r.Newest().Judged != nil || !strings.Contains(strings.Join(r.NotChecked, "\n"), said) {
			t.Errorf("%s: %+v", said, r)
		}
	}
	odd, text := newIssuer("[1]"), bytes.Replace(rules.Canonical(), []byte("size("), []byte("gone("), 1)
	odd.run.ContractDigest = digestOf(text)
	c := odd.issue(readback.Refuted).contents()
	c.Contract = text
	if r := must.Get(Verify(must.Get(c.Build(odd.signer.SignManifest)), odd.trust)); r.Newest().Judged != nil || !strings.Contains(r.NotChecked[len(r.NotChecked)-2], "cannot load the contract") {
		t.Errorf("a contract that no longer loads: %+v", r)
	}
	for name := range must.Get(unzip(erased.pack())) {
		if !regexp.MustCompile(`^(log/|receipts/|manifest)`).MatchString(name) {
			t.Errorf("the erased run's pack has %s", name)
		}
	}
}

func TestEveryByteIsBound(t *testing.T) {
	s := overturned()
	file := s.pack()
	must.Get(Verify(file, s.trust))
	for i := range file {
		file[i] ^= 1 << (i % 8)
		if _, err := Verify(file, s.trust); err == nil {
			t.Fatalf("byte %d of %d can be changed", i, len(file))
		}
		file[i] ^= 1 << (i % 8)
	}
	edit := func(t *rapid.T, data []byte) []byte {
		at, b := rapid.IntRange(0, len(data)-1).Draw(t, "at"), rapid.ByteRange(1, 255).Draw(t, "byte")
		return rapid.SampledFrom([][]byte{
			slices.Concat(data[:at], []byte{data[at] ^ b}, data[at+1:]), slices.Concat(data[:at], []byte{b}, data[at:]),
			slices.Concat(data[:at], data[at+1:]), slices.Concat(data, []byte{b}), data[:at],
		}).Draw(t, "edit")
	}
	rapid.Check(t, func(t *rapid.T) {
		if _, err := Verify(edit(t, file), s.trust); err == nil {
			t.Fatal("a changed file holds")
		}
		m := must.Get(unzip(file))
		name := rapid.SampledFrom(m.names()).Draw(t, "member")
		m[name] = edit(t, m[name])
		if _, err := Verify(zipOf(m), s.trust); err == nil {
			t.Fatal("a changed member holds once it is zipped again")
		}
	})
}

// A proof means the same with a space after it, so only the manifest can tell.
func TestTheManifestBindsEachMember(t *testing.T) {
	s := overturned()
	whole := must.Get(unzip(s.pack()))
	for name, data := range whole {
		if name != manifestName && name != signatureName {
			m := maps.Clone(whole)
			m[name] = slices.Concat(data, []byte(" "))
			refused(t, zipOf(m), s.trust, name+" was changed")
		}
	}
}

func TestTheManifestsSignatureHasOneSpelling(t *testing.T) {
	s := newIssuer("[1]").issue(readback.Refuted)
	m := must.Get(unzip(s.pack()))
	bundle := string(m[signatureName])
	encoded := regexp.MustCompile(`"sig":"(.*?)"`).FindStringSubmatch(bundle)[1]
	var sig struct{ R, S *big.Int }
	must.Get(asn1.Unmarshal(must.Get(base64.StdEncoding.DecodeString(encoded)), &sig))
	sig.S.Sub(elliptic.P256().Params().N, sig.S)
	for _, change := range [][2]string{
		{encoded, base64.StdEncoding.EncodeToString(must.Get(asn1.Marshal(sig)))},
		{`"hint":"`, `"hint":"x`}, {`{`, `{ `}, {`{`, `{"more":1,`}, {`{`, "\ufeff{"}, {`"sig":"`, `"sig":"\n`},
	} {
		m[signatureName] = []byte(strings.Replace(bundle, change[0], change[1], 1))
		refused(t, zipOf(m), s.trust, "rewritten")
	}
}

func TestMembersAreNeitherDroppedNorAdded(t *testing.T) {
	s := overturned()
	whole := must.Get(unzip(s.pack()))
	for name := range whole {
		m := maps.Clone(whole)
		delete(m, name)
		if name == rotationsName {
			name = "not by this key"
		}
		refused(t, zipOf(m), s.trust, name)
	}
	m := maps.Clone(whole)
	m["notes.txt"] = nil
	refused(t, zipOf(m), s.trust, "notes.txt was added")

	// The newest receipt goes, and the manifest is put right, by someone without the key.
	c := s.contents()
	c.Receipts = c.Receipts[:1]
	refused(t, must.Get(c.Build(func([]byte) ([]byte, error) { return whole[signatureName], nil })), s.trust, "manifest was changed")
	refused(t, must.Get(c.Build(newSigner().SignManifest)), s.trust, "not by this key")
}

func TestASignedManifestExcusesNothing(t *testing.T) {
	s := overturned().review(readback.ReviewConfirm).issue(readback.Refuted)
	value := valueName("rows", s.run.Sources[0].Digest)
	picture := attachmentName("rows", "page.png", s.run.Before[0].Attachments[0].Digest)
	move := func(m members, from, to int) {
		m[receiptName(to)], m[proofName(to)] = m[receiptName(from)], m[proofName(from)]
	}
	for cause, change := range map[string]func(members){
		value + " does not have":    func(m members) { m[value] = []byte("[7,8,9]") },
		picture + " does not have":  func(m members) { m[picture] = nil },
		value + " is missing":       func(m members) { delete(m, value) },
		"not about this subject":    func(m members) { m[subjectName] = []byte("{}") },
		"the run was bound to":      func(m members) { m[contractName] = []byte("{}") },
		"calls for the member more": func(m members) { m["more"] = nil },
		"which was dropped":         func(m members) { move(m, 2, 1) },
		"dropped or moved":          func(m members) { move(m, 3, 2) },
		"does not show this record": func(m members) { m[receiptName(1)] = slices.Concat(m[receiptName(1)], []byte(" ")) },
		"checkpoint is not signed":  func(m members) { m[checkpointName] = overturned().checkpoint() },
	} {
		m := must.Get(s.contents().members())
		change(m)
		refused(t, must.Get(m.seal(manifest{Run: s.run.ID, Receipts: 3}, s.signer.SignManifest)), s.trust, cause)
	}
}

func TestOnlyTheGivenKeyIsTrusted(t *testing.T) {
	s := newIssuer("[1,2]").issue(readback.Verified)
	stranger := Trust{Key: newSigner().PublicKeyPEM()}
	refused(t, s.pack(), stranger, "not by this key")
	retired, before := s.signer, s.contents()
	s.rotate()
	current := Trust{Key: s.signer.PublicKeyPEM()}
	must.Get(Verify(s.pack(), s.trust))
	must.Get(Verify(s.pack(), current))
	refused(t, s.pack(), stranger, "no rotation leads")

	before.Rotations = s.rotations
	refused(t, must.Get(before.Build(retired.SignManifest)), current, "not by this key")
	refused(t, must.Get(before.Build(s.signer.SignManifest)), current, "older than the last key rotation")
}

func TestARotationMustBeInTheLog(t *testing.T) {
	s := newIssuer("[1,2,3]").issue(readback.Verified)
	next := newSigner()
	s.rotations.Bundles = append(s.rotations.Bundles, must.Get(s.signer.SignRotation(next, &receipts.Rotation{Leaf: s.append([]byte("no rotation"))})))
	s.signer = next
	refused(t, s.pack(), s.trust, "key rotation 1 is not in the log")
}

func TestAnOlderPackNamesItsKey(t *testing.T) {
	s := newIssuer("[1,2,3]").issue(readback.Verified)
	for range 2 {
		file := s.pack()
		s.rotate()
		refused(t, file, Trust{Key: s.signer.PublicKeyPEM()}, "before a change of key")
	}
}

func TestAKeptCheckpoint(t *testing.T) {
	s := newIssuer("[1,2]")
	fork := *s
	fork.leaves, fork.hashes = nil, nil
	fork.append([]byte("a leaf that others were shown"))
	kept := func(checkpoint []byte) Trust { return Trust{Key: s.trust.Key, Checkpoint: checkpoint} }
	first, forked := kept(s.checkpoint()), kept(fork.checkpoint())
	c := s.issue(readback.Verified).contents()
	unproved := must.Get(c.Build(s.signer.SignManifest))
	c.Consistency = &receipts.Consistency{From: 1, To: 2, Hashes: must.Get(tlog.ProveTree(2, 1, s))}
	proved := must.Get(c.Build(s.signer.SignManifest))

	says := func(lines []string) bool { return strings.Contains(strings.Join(lines, ""), "kept checkpoint") }
	for _, r := range []*Report{must.Get(Verify(proved, first)), must.Get(Verify(unproved, kept(s.checkpoint())))} {
		if !says(r.Checked) || says(r.NotChecked) {
			t.Errorf("the checkpoint was not used: %+v", r)
		}
	}
	if r := must.Get(Verify(unproved, first)); says(r.Checked) || !says(r.NotChecked) {
		t.Errorf("the checkpoint could not be used: %+v", r)
	}
	refused(t, proved, forked, "still begins with")
	refused(t, proved, kept([]byte{}), "not a checkpoint")
	refused(t, proved, kept(newIssuer("[]").checkpoint()), "not signed")
	fork.append([]byte("and another"))
	refused(t, unproved, kept(fork.checkpoint()), "still begins with")
	s.append([]byte("later"))
	refused(t, proved, kept(s.checkpoint()), "the log was cut")
}

func TestOddZipsAreRefused(t *testing.T) {
	ordinary := func(method uint16, data []byte, names ...string) []byte {
		var file bytes.Buffer
		w := zip.NewWriter(&file)
		for _, name := range names {
			must.Get(must.Get(w.CreateHeader(&zip.FileHeader{Name: name, Method: method})).Write(data))
		}
		return must.Get(&file, w.Close()).Bytes()
	}
	for _, name := range []string{"../up", "/root", "a/../b", `a\b`, "C:x", ".hidden", "dir/", "a\x00", "a\n", "é", "", strings.Repeat("a", 300)} {
		refused(t, zipOf(members{name: nil}), Trust{}, "which no pack has")
	}
	refused(t, ordinary(zip.Deflate, make([]byte, 1<<20), "bomb"), Trust{}, "is compressed")
	refused(t, ordinary(zip.Store, nil, "a", "a"), Trust{}, "has a twice")
	refused(t, ordinary(zip.Store, nil, "a"), Trust{}, "headers were changed")
	refused(t, nil, Trust{}, "cut short")

	shared := zipOf(members{"a": []byte("same"), "b": []byte("same")})
	binary.LittleEndian.PutUint32(shared[bytes.LastIndex(shared, []byte("PK\x01\x02"))+42:], 0) // where b begins
	refused(t, shared, Trust{}, "overlaps")

	crowd := members{}
	for i := range MaxMembers + 1 {
		crowd[fmt.Sprint(i)] = nil
	}
	if _, err := Verify(zipOf(crowd), Trust{}); !errors.Is(err, ErrTooLarge) {
		t.Errorf("too many members: %v", err)
	}
}

// Old packs hold only while archive/zip goes on writing these bytes.
func TestTheZipLayoutIsFrozen(t *testing.T) {
	const fields = "\x14\x00" + "\x00\x00" + "\x00\x00" + "\x00\x00\x21\x00" + "\x83\x16\xdc\x8c" + "\x01\x00\x00\x00\x01\x00\x00\x00" + "\x01\x00\x00\x00"
	want := "PK\x03\x04" + fields + "ax" +
		"PK\x01\x02\x14\x00" + fields + strings.Repeat("\x00", 14) + "a" +
		"PK\x05\x06\x00\x00\x00\x00\x01\x00\x01\x00\x2f\x00\x00\x00\x20\x00\x00\x00\x00\x00"
	if got := string(zipOf(members{"a": []byte("x")})); got != want {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func FuzzVerify(f *testing.F) {
	s := overturned()
	file := s.pack()
	f.Add(file)
	f.Add(zipOf(members{rotationsName: must.Get(wire.Marshal(s.rotations))}))
	f.Add(zipOf(members{}))
	f.Fuzz(func(t *testing.T, other []byte) {
		if m, err := unzip(other); err == nil && !bytes.Equal(zipOf(m), other) {
			t.Error("two files have the same members")
		}
		// Checksums keep most mutations from the members, so the input also takes the place of those that are read unsigned.
		candidates := [][]byte{other}
		for _, name := range []string{rotationsName, signatureName, manifestName} {
			m := must.Get(unzip(file))
			m[name] = other
			candidates = append(candidates, zipOf(m))
		}
		for _, candidate := range candidates {
			if _, err := Verify(candidate, s.trust); (err == nil) != bytes.Equal(candidate, file) {
				t.Errorf("only the signed pack may hold, and it must; got %v", err)
			}
		}
	})
}
