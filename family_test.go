package readback

import (
	"slices"
	"testing"
)

func TestMatchingNeverHidesARetiredTupleBehindAnother(t *testing.T) {
	standing := func(id, contract string, versions Versions, retired Retirement) Standing {
		return Standing{Tuple: Tuple{ContractDigest: id, Contract: contract, Versions: versions}, Retired: retired}
	}
	a, ab, c := Versions{"model": "a"}, Versions{"model": "a", "prompt": "b"}, Versions{"model": "c"}
	f := Family{Registrations: []Standing{
		standing("reverted", "x", ab, RetiredEdited), standing("current", "x", ab, ""), standing("edited", "x", a, RetiredEdited),
		standing("x", "x", c, RetiredEdited), standing("y", "y", c, ""),
	}}
	for _, test := range []struct {
		contract string
		versions Versions
		want     []string
	}{
		{"", nil, []string{"current", "edited", "x", "y"}},
		{"", a, []string{"edited"}},
		{"", Versions{"prompt": "b"}, []string{"current"}},
		{"", c, []string{"x", "y"}},
		{"y", c, []string{"y"}},
		{"y", a, nil},
	} {
		var got []string
		for _, s := range f.Matching(test.contract, test.versions) {
			got = append(got, s.ContractDigest)
		}
		if !slices.Equal(got, test.want) {
			t.Errorf("%q %v matches %v, want %v", test.contract, test.versions, got, test.want)
		}
	}
}
