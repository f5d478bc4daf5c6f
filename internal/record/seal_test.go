package record

import (
	"bytes"
	"encoding/json"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// mark fills every exported field, however deep, and writes its own path into each text.
func mark(v reflect.Value, path string) {
	text := "MARK" + path + "KRAM"
	switch v.Kind() {
	case reflect.String:
		v.SetString(text)
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		mark(v.Elem(), path)
	case reflect.Struct:
		for i := range v.NumField() {
			if field := v.Type().Field(i); field.IsExported() {
				mark(v.Field(i), path+"."+field.Name)
			}
		}
	case reflect.Slice:
		if v.Type() == reflect.TypeFor[json.RawMessage]() {
			v.SetBytes([]byte(`"` + text + `"`))
			return
		}
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		mark(v.Index(0), path)
	case reflect.Map:
		key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		mark(key, path)
		mark(value, path)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(key, value)
	default:
	}
}

const clearOfEvidence = `(Name|Needs|Reason|Rung|Whole|Fresh|Digest|Tried\.(Rung|Reason))`

// clearTexts is every text of a record that may be stored unencrypted, and outlive erasure.
var clearTexts = regexp.MustCompile(`^\.(Semantics|JudgedUnder|SubjectDigest|Start\.` + clearOfEvidence + `|Run\.(` + strings.Join([]string{
	`ID|ContractDigest|Family|OpenedBy|Revoked|Traceparent|State|Cause|New|Account|Counting\.(Excluded|UndeclaredModel)`,
	`Opening\.(Contract|Versions|TraceID|Parent|Agent)`,
	`(Attempts\.Earlier\.)?Claim\.(Status|By|Inferred)`,
	`(Before|Sources|Attempts\.Earlier\.Sources)\.` + clearOfEvidence,
	`(Attempts\.Earlier\.)?Checks\.(Name|Expect|Doubt)`,
	`Reveal\.(Sources|Checks)`,
	`Effects\.SpanID`,
	`Change\.Sources\.(Name|Obstacle|Baseline\.(Run|Digest|Compared))`,
	`EffectLog\.(Decision|Reason|By|Outcome)`,
	`Receipts\.(Digest|Effects|KeyID)`,
	`Reviews\.(Action|By)`,
	`Choices\.(By|Answer|LabelledBy)`,
}, "|") + `))$`)

func markedRecord() *Record {
	r := new(Record)
	mark(reflect.ValueOf(r).Elem(), "")
	r.Sealed, r.ClaimTrace = nil, ""
	return r
}

func contentKeyOf(t *testing.T, b byte) ContentKey {
	t.Helper()
	key, err := LoadContentKey(bytes.Repeat([]byte{b}, 32))
	if err != nil {
		t.Fatal(err)
	}
	return key
}

func TestOnlyListedFieldsStayInTheClear(t *testing.T) {
	for _, erased := range []bool{false, true} {
		r := markedRecord()
		r.Sensitive, r.Erased = !erased, erased
		if err := r.Encode(contentKeyOf(t, 1)); err != nil {
			t.Fatal(err)
		}
		found := regexp.MustCompile(`MARK([\w.]+?)KRAM`).FindAllStringSubmatch(string(r.Bytes()), -1)
		if len(found) == 0 {
			t.Error("not even the outline was kept")
		}
		for _, m := range found {
			if !clearTexts.MatchString(m[1]) {
				t.Errorf("erased %t: %s is stored in the clear", erased, m[1])
			}
		}
	}
}

func TestSealedRecordOpensWholeAndOnlyWithItsKey(t *testing.T) {
	key, r, plain := contentKeyOf(t, 1), markedRecord(), markedRecord()
	r.Sensitive = true
	if err := r.Encode(key); err != nil {
		t.Fatal(err)
	}
	stored, err := Decode(r.Bytes())
	if err != nil {
		t.Fatal(err)
	}
	opened, err := key.Unseal([]*Record{stored}, nil)
	if err != nil {
		t.Fatal(err)
	}
	whole := opened[0].Revise()
	whole.Revision, whole.Sensitive = plain.Revision, false
	if whole.Encode(key) != nil || plain.Encode(key) != nil || !slices.Equal(whole.Bytes(), plain.Bytes()) {
		t.Errorf("got %s, want %s", whole.Bytes(), plain.Bytes())
	}
	if _, err := contentKeyOf(t, 2).Unseal([]*Record{stored}, nil); err == nil {
		t.Error("another key opened it")
	}
	if stored.Revise().Encode(key) == nil {
		t.Error("an outline was sealed in place of the content")
	}
	stored.Revision++
	if _, err := key.Unseal([]*Record{stored}, nil); err == nil {
		t.Error("it passed for another revision")
	}
}
