package pack

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/receipts"
)

// Trust is what the checker brings from outside the pack.
type Trust struct {
	// Key is a public key as PEM: the one in force when the pack was made, or an earlier one of that log.
	Key []byte
	// Checkpoint, if not nil, is a signed checkpoint that was kept before the pack was made.
	Checkpoint []byte
}

// Report is what a pack that holds was found to say.
type Report struct {
	Run readback.RunID `json:"run"`
	// Verdict is that of the newest receipt.
	Verdict    readback.Verdict    `json:"verdict"`
	Erased     bool                `json:"erased"`
	PackedAt   time.Time           `json:"packed_at"`
	Checkpoint receipts.Checkpoint `json:"checkpoint"`
	// Receipts has the oldest first.
	Receipts   []Receipt `json:"receipts"`
	Checked    []string  `json:"checked"`
	NotChecked []string  `json:"not_checked"`
}

// Receipt is one of a pack's receipts.
type Receipt struct {
	*receipts.Statement
	Leaf uint64 `json:"leaf"`
	// Judged is the verdict that the evidence gives. It is nil if that could not be judged again.
	Judged *readback.Verdict `json:"judged,omitzero"`
	// Because says what, other than the evidence, the receipt's verdict is owed to.
	Because string `json:"because,omitempty"`
}

// Newest is the receipt whose verdict stood when the pack was made.
func (r *Report) Newest() Receipt { return r.Receipts[len(r.Receipts)-1] }

// A reader is the state of one call of Verify.
type reader struct {
	Report
	members members
	// unused has the members that nothing has called for yet.
	unused    members
	keys      *receipts.Keyring
	rotations receipts.Rotations
	link      receipts.Link
}

// OtherKeyError says that nothing in a pack ties its key to the trusted one. That is so
// of a forgery, and also of an honest pack that was made before the trusted key was.
type OtherKeyError struct {
	// ID is the key that the pack names, and Signature the bundle that names it. Neither is checked.
	ID        string
	Signature []byte
	cause     error
}

func (e *OtherKeyError) Error() string {
	return fmt.Sprintf("the pack names key %.100q, and may have been made before a change of key (%v)", e.ID, e.cause)
}

func (r *reader) otherKey(cause error) error {
	id, err := receipts.KeyHint(r.members[signatureName])
	if err != nil {
		return cause
	}
	return &OtherKeyError{id, r.members[signatureName], cause}
}

// Verify checks a pack offline and judges its evidence again. A key inside
// the pack counts only if signed rotations tie it to the trusted one.
func Verify(file []byte, trust Trust) (*Report, error) {
	m, err := unzip(file)
	if err != nil {
		return nil, err
	}
	r := &reader{members: m, unused: maps.Clone(m)}
	count, err := r.readManifest(trust.Key)
	if err != nil {
		return nil, err
	}
	if err := r.readLog(trust.Checkpoint); err != nil {
		return nil, err
	}
	for n := 1; n <= count; n++ {
		if err := r.readReceipt(n); err != nil {
			return nil, fmt.Errorf("receipt %d: %w", n, err)
		}
	}
	r.Checked = append(r.Checked, "each receipt's signature, its link to the one before, and its place in the log")
	if err := r.judgeAgain(); err != nil {
		return nil, err
	}
	if len(r.unused) > 0 {
		return nil, fmt.Errorf("no receipt calls for the member %s", r.unused.names()[0])
	}
	r.Verdict = r.Newest().Predicate.Verdict
	return &r.Report, nil
}

func (r *reader) take(name string) ([]byte, error) {
	data, has := r.members[name]
	if !has {
		return nil, fmt.Errorf("%s is missing from the pack", name)
	}
	delete(r.unused, name)
	return data, nil
}

// maxRecord bounds what is decoded, some of it before any signature is checked.
const maxRecord = 16 << 20

func (r *reader) takeRecord(name string) ([]byte, error) {
	data, err := r.take(name)
	if len(data) > maxRecord {
		return nil, fmt.Errorf("%s is larger than %d MiB", name, maxRecord>>20)
	}
	return data, err
}

func (r *reader) decode(name string, into any) error {
	data, err := r.takeRecord(name)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, into, json.RejectUnknownMembers(true)); err != nil {
		return fmt.Errorf("%s is not valid: %w", name, err)
	}
	return nil
}

// newestKey alone may sign the manifest, so a retired key cannot make a pack for whoever trusts a later one.
func (r *reader) newestKey() []byte { return r.keys.At(math.MaxUint64) }

// readManifest ties every member to the trusted key, and gives the number of receipts.
func (r *reader) readManifest(trusted []byte) (count int, err error) {
	if _, rotated := r.members[rotationsName]; rotated {
		if err := r.decode(rotationsName, &r.rotations); err != nil {
			return 0, err
		}
	}
	if r.keys, err = receipts.FollowKeys(trusted, r.rotations); errors.Is(err, receipts.ErrNotVouched) {
		return 0, r.otherKey(err)
	} else if err != nil {
		return 0, err
	}
	text, textErr := r.takeRecord(manifestName)
	signature, signatureErr := r.takeRecord(signatureName)
	if err := errors.Join(textErr, signatureErr); err != nil {
		return 0, err
	}
	if err := receipts.VerifyManifest(signature, text, r.newestKey()); errors.Is(err, receipts.ErrOtherKey) && len(r.rotations.Bundles) == 0 {
		return 0, r.otherKey(err)
	} else if err != nil {
		return 0, fmt.Errorf("%s: %w", signatureName, err)
	}
	var list manifest
	if err := r.decode(manifestName, &list); err != nil {
		return 0, err
	}
	if err := list.check(r.members); err != nil {
		return 0, err
	}
	r.Run, r.Erased, r.PackedAt = list.Run, list.Erased, list.PackedAt
	r.Checked = append(r.Checked, "every byte of the pack, against its signed manifest")
	if len(r.rotations.Bundles) > 0 {
		r.Checked = append(r.Checked, "the rotations that tie the log's other keys to the given one")
	}
	return list.Receipts, nil
}

func (list *manifest) check(m members) error {
	for _, name := range slices.Sorted(maps.Keys(list.Members)) {
		switch data, has := m[name]; {
		case !has:
			return fmt.Errorf("%s was dropped: the signed manifest lists it", name)
		case digestOf(data) != list.Members[name]:
			return fmt.Errorf("%s was changed: it does not have the digest in the signed manifest", name)
		}
	}
	for _, name := range m.names() {
		if _, listed := list.Members[name]; !listed && name != manifestName && name != signatureName {
			return fmt.Errorf("%s was added: the signed manifest does not list it", name)
		}
	}
	if list.Receipts < 1 {
		return errors.New("the manifest lists no receipt")
	}
	return nil
}

// readLog opens the pack's checkpoint, and holds it against the kept one as far as it can.
func (r *reader) readLog(keptNote []byte) error {
	note, err := r.takeRecord(checkpointName)
	if err != nil {
		return err
	}
	if r.Checkpoint, err = r.keys.OpenLatest(note); err != nil {
		return fmt.Errorf("%s: %w", checkpointName, err)
	}
	for i, bundle := range r.rotations.Bundles {
		if err := r.readRotation(i+1, bundle); err != nil {
			return fmt.Errorf("key rotation %d is not in the log: %w", i+1, err)
		}
	}
	var proof receipts.Consistency
	if _, has := r.members[consistencyName]; has {
		if err := r.decode(consistencyName, &proof); err != nil {
			return err
		}
	}
	if keptNote == nil {
		r.NotChecked = append(r.NotChecked, "that this is the log that others were shown (give --checkpoint)")
		return nil
	}
	if err := r.follow(keptNote, proof); err != nil {
		return fmt.Errorf("against the kept checkpoint: %w", err)
	}
	return nil
}

func (r *reader) readRotation(n int, bundle []byte) error {
	var proof receipts.Inclusion
	if err := r.decode(rotationProofName(n), &proof); err != nil {
		return err
	}
	if err := proof.Check(r.Checkpoint, bundle); err != nil {
		return err
	}
	_, err := r.keys.OpenLeaf(proof.Leaf, bundle)
	return err
}

func (r *reader) follow(keptNote []byte, proof receipts.Consistency) error {
	// A checkpoint of another log, or of a longer one, may be signed by a key that the pack does not know.
	kept, err := receipts.ParseCheckpointUnsafe(keptNote)
	if err != nil {
		return err
	}
	if err := r.Checkpoint.CanFollow(kept); err != nil {
		return err
	}
	if kept, err = r.keys.OpenCheckpoint(keptNote); err != nil {
		return err
	}
	switch {
	case kept.Size == 0 || kept.Size == r.Checkpoint.Size:
		proof = receipts.Consistency{From: kept.Size, To: r.Checkpoint.Size}
	case proof.From != kept.Size:
		r.NotChecked = append(r.NotChecked, fmt.Sprintf(
			"that the log still begins with the kept checkpoint's %d leaves: the pack has no proof from that size (make it with `readback pack --since`)", kept.Size))
		return nil
	}
	if err := proof.Check(kept, r.Checkpoint); err != nil {
		return err
	}
	r.Checked = append(r.Checked, fmt.Sprintf("that the log still begins with the kept checkpoint's %d leaves", kept.Size))
	return nil
}

func (r *reader) readReceipt(n int) error {
	bundle, err := r.takeRecord(receiptName(n))
	if err != nil {
		return err
	}
	var proof receipts.Inclusion
	if err := r.decode(proofName(n), &proof); err != nil {
		return err
	}
	if err := proof.Check(r.Checkpoint, bundle); err != nil {
		return err
	}
	st, err := receipts.Verify(bundle, r.keys.At(proof.Leaf))
	if err != nil {
		return err
	}
	if st.Predicate.Run != r.Run {
		return fmt.Errorf("it is about run %s, and the pack about %s", st.Predicate.Run, r.Run)
	}
	if r.link, err = r.link.Next(st, proof.Leaf); err != nil {
		return err
	}
	r.Receipts = append(r.Receipts, Receipt{Statement: st, Leaf: proof.Leaf})
	return nil
}

func (r *reader) judgeAgain() (err error) {
	judge := func(*receipts.Predicate) (*readback.Verdict, error) { return nil, nil } //nolint:nilnil // there is nothing to judge
	if r.Erased {
		r.NotChecked = append(r.NotChecked, "the subject, the contract and the evidence: the run was erased, so the verdict rests on its receipts alone")
	} else {
		t, err := r.retry()
		if err != nil {
			return err
		}
		judge = t.judge
		r.Checked = append(r.Checked, "the digests of the subject, the contract and all evidence")
	}
	var previous *receipts.Predicate
	for i := range r.Receipts {
		receipt := &r.Receipts[i]
		p := &receipt.Predicate
		receipt.Judged, err = judge(p)
		uncompared, obstacle := errors.Is(err, errNoBaseline), err
		if err == nil || uncompared || errors.Is(err, errUnloadable) {
			receipt.Because, err = account(p, previous, receipt.Judged)
		}
		switch {
		case err != nil:
			return fmt.Errorf("receipt %d: %w", i+1, err)
		case uncompared:
			r.NotChecked = append(r.NotChecked, fmt.Sprintf("the change and the checks of receipt %d: %v", i+1, errNoBaseline))
		case obstacle != nil:
			r.NotChecked = append(r.NotChecked, fmt.Sprintf("the checks of receipt %d: it was not judged again, as %v", i+1, obstacle))
		case receipt.Judged != nil:
			if p.Change != nil {
				r.Checked = append(r.Checked, fmt.Sprintf("the change that receipt %d states, by comparing its evidence with the baselines again", i+1))
			}
			r.Checked = append(r.Checked, fmt.Sprintf("each check and the verdict of receipt %d, by judging its evidence again", i+1))
		case !r.Erased:
			r.NotChecked = append(r.NotChecked, fmt.Sprintf("the checks of receipt %d: it was not judged again, as it was judged by rules %q and this build has %q", i+1, p.Semantics, contract.Semantics))
		}
		previous = p
	}
	if previous.Attempt.Retry {
		r.NotChecked = append(r.NotChecked, "how the run ended: it had attempts left when it was packed")
	}
	if previous.Verdict == readback.Verified && !previous.LastsUntil.IsZero() {
		r.NotChecked = append(r.NotChecked, fmt.Sprintf("that the outcome lasted until %s: a reading that finds it so leaves no receipt", previous.LastsUntil.Format(time.RFC3339)))
	}
	r.NotChecked = append(r.NotChecked, "that the evidence is what the sources gave, and any effect or review: for those the pack has only the server's signed word")
	return nil
}
