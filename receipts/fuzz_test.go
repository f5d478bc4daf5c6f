package receipts

import (
	"bytes"
	"slices"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/readback/readback/internal/testkit/must"
)

// Whatever is done to a bundle, it either fails or says exactly what was signed.
func FuzzBundle(f *testing.F) {
	signer := newSigner()
	bundle, _ := sign(f, signer, finding())
	key := signer.PublicKeyPEM()
	want := must.Get(Verify(bundle, key))
	f.Add(uint16(0), uint16(0), []byte("\ufeff"))
	f.Add(uint16(1), uint16(0), []byte(`"dsseEnvelope":{"payload":"e30=","signatures":[]},`))
	f.Add(uint16(400), uint16(4), []byte("AAAA"))
	f.Add(uint16(0), uint16(len(bundle)), bundle)
	// The input is an edit, since each process of the fuzzer has a key of its own.
	f.Fuzz(func(t *testing.T, at, cut uint16, insert []byte) {
		from := min(int(at), len(bundle))
		edited := slices.Concat(bundle[:from], insert, bundle[min(from+int(cut), len(bundle)):])
		TypeHint(edited)
		got, err := Verify(edited, key)
		if err != nil {
			if bytes.Equal(edited, bundle) {
				t.Errorf("the receipt itself fails: %v", err)
			}
		} else if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("an edited receipt says something else:\n%s", diff)
		}
	})
}

// A signature keeps the fuzzer from the readers behind it, so here it is made for any statement.
func FuzzStatement(f *testing.F) {
	signer := newSigner()
	bundle, _ := sign(f, signer, finding())
	key := signer.PublicKeyPEM()
	f.Add([]byte(must.Get(openBundle(bundle, key, PredicateType)).predicate))
	f.Add([]byte(`{"verdict":"VERIFIED"}`))
	f.Fuzz(func(t *testing.T, predicate []byte) {
		signed, digest, err := signer.attest("claim", []byte("subject"), PredicateType, jsontext.Value(predicate))
		if err != nil {
			return
		}
		st, err := Verify(signed, key)
		if err != nil {
			return
		}
		if st.Digest != digest || st.CheckSubject([]byte("subject")) != nil || st.CheckSubject([]byte("other")) == nil {
			t.Errorf("it is bound to something else: %+v", st)
		}
		again, _, err := signer.attest("claim", []byte("subject"), PredicateType, st.Predicate)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := Verify(again, key); err != nil || !cmp.Equal(st.Predicate, got.Predicate, cmpopts.EquateEmpty()) {
			t.Errorf("what was read does not read the same again: %+v, %v", got, err)
		}
	})
}
