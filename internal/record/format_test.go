package record

import (
	"bytes"
	"errors"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/record/recordtest"
)

func TestARecordsShapeIsPinned(t *testing.T) {
	recordtest.Pin(t, "testdata/record.shape", map[string]reflect.Type{"record": reflect.TypeFor[storedRecord]()})
}

// newer is a record with a member named later_… at every depth, and with params whose bytes a digest depends on.
const (
	params = `{"z":"\u00e9","a":1.0,"a":2}`
	newer  = `{"run":{"id":"r","params":` + params + `,"state":"finished","later_run":[1],
		"claim":{"status":"done","later_claim":{"a":"b"}},
		"checks":[{"name":"c","later_check":1}],"sources":[{"name":"s","later_source":1}],
		"choices":[{"key":"one","later_choice":1}],"reviews":[{"by":"ada","later_review":1}]},
		"revision":1,"salt":"s","later_record":"text"}`
)

func decoded(t *testing.T, data []byte) *Record {
	t.Helper()
	r, err := Decode(data)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// restored is the record as the next writer would load it.
func restored(t *testing.T, r *Record, key ContentKey) *Record {
	t.Helper()
	if err := r.Encode(key); err != nil {
		t.Fatal(err)
	}
	opened, err := key.Unseal([]*Record{decoded(t, r.Bytes())}, nil)
	if err != nil {
		t.Fatal(err)
	}
	return opened[0]
}

func wantLater(t *testing.T, r *Record, want string) {
	t.Helper()
	var got []string
	for _, m := range regexp.MustCompile(`later_(\w+)`).FindAllSubmatch(r.Bytes(), -1) {
		got = append(got, string(m[1]))
	}
	if slices.Sort(got); strings.Join(got, " ") != want {
		t.Errorf("kept %v, want %q, in %s", got, want, r.Bytes())
	}
}

const allLater = "check choice claim record review run source"

func TestARevisionKeepsWhatANewerServerWrote(t *testing.T) {
	r := decoded(t, []byte(newer)).Revise()
	r.Choices = slices.Clone(r.Choices)
	r.Choices[0].LabelledBy = "ada"
	r.Reviews = append(slices.Clip(r.Reviews), readback.Review{By: "bo"})
	r = restored(t, restored(t, r, ContentKey{}).Revise(), ContentKey{})
	wantLater(t, r, allLater)
	if r.Revision != 3 || r.Choices[0].LabelledBy != "ada" || len(r.Reviews) != 2 || string(r.Params) != params {
		t.Errorf("the revision is %s", r.Bytes())
	}

	r = r.Revise()
	r.SetReading(readback.Judgement{Checks: r.Checks, Sources: []readback.Evidence{{Name: "s", Resolved: true}}})
	wantLater(t, restored(t, r, ContentKey{}), "choice claim record review run")
}

func TestUnknownMembersAreSealedAndErased(t *testing.T) {
	key, r := contentKeyOf(t, 1), decoded(t, []byte(newer)).Revise()
	r.Sensitive = true
	sealed := restored(t, r, key)
	wantLater(t, sealed, "")

	opened := sealed.Revise()
	opened.Sensitive = false
	wantLater(t, restored(t, opened, key), allLater)

	for _, r := range []*Record{sealed.Revise(), opened.Revise()} {
		r.Erased = true
		erased := restored(t, r, ContentKey{})
		wantLater(t, erased, "")
		wantLater(t, restored(t, r.Revise(), ContentKey{}), "")
	}
}

func TestUnknownMembersStayWithTheirItem(t *testing.T) {
	type item struct {
		N int `json:"n"`
	}
	for want, revised := range map[string][]item{
		`[{"n":1,"x":"one"},{"n":2,"x":"two"},{"n":3}]`: {{1}, {2}, {3}},
		`[{"n":1,"x":"one"},{"n":5,"x":"two"}]`:         {{1}, {5}},
		`[{"n":0},{"n":1,"x":"one"}]`:                   {{0}, {1}},
		`[{"n":2,"x":"two"},{"n":3}]`:                   {{2}, {3}},
		`[]`:                                            {},
	} {
		unknown, err := Unmarshal([]byte(`[{"n":1,"x":"one"},{"n":2,"x":"two"}]`), new([]item))
		if err != nil {
			t.Fatal(err)
		}
		if got, err := unknown.Marshal(revised); err != nil || string(got) != want {
			t.Errorf("got %s, %v, want %s", got, err, want)
		}
	}
}

func TestARecordOfThisVersionHoldsNothingUnknown(t *testing.T) {
	r := markedRecord()
	r.Run.Capability, r.Summary = "shown only", "shown only"
	if r = restored(t, r, ContentKey{}); r.unknown != nil || bytes.Contains(r.Bytes(), []byte("shown only")) {
		t.Errorf("stored as %s", r.Bytes())
	}
}

func TestOnlyAVersionTooNewIsRefusedAsSuch(t *testing.T) {
	for data, tooNew := range map[string]bool{
		`{"stored_version":2,"revision":1}`:           true,
		`{"revision":"otherwise","stored_version":2}`: true,
		`{"revision":"damaged"}`:                      false,
	} {
		if _, err := Decode([]byte(data)); err == nil || errors.Is(err, ErrTooNew) != tooNew {
			t.Errorf("%s gives %v", data, err)
		}
	}
	decoded(t, []byte(`{"stored_version":1}`))
}
