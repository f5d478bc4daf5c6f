package promotion_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/promotion"
)

func described(c readback.Counts) readback.Standing {
	s := readback.Standing{Counts: c}
	s.Descriptive = new(promotion.Describe(s))
	return s
}

// A simulatedVersion fails at a rate. Its successes take lag more runs to finish, and a share of all its runs is unreadable.
type simulatedVersion struct {
	rate, unreadable float64
	lag              int
}

// course gives the counts after each opening.
func (v simulatedVersion) course(random *rand.Rand, runs int) (course []readback.Counts) {
	var c readback.Counts
	late := make([]bool, runs+v.lag)
	for i := range runs {
		switch failed := random.Float64() < v.rate; {
		case random.Float64() < v.unreadable:
			c.Runs, c.Unknown = c.Runs+1, c.Unknown+1
		case failed:
			c.Runs, c.Failures = c.Runs+1, c.Failures+1
		default:
			c.Unfinished, late[i+v.lag] = c.Unfinished+1, true
		}
		if late[i] {
			c.Runs, c.Unfinished = c.Runs+1, c.Unfinished-1
		}
		course = append(course, c)
	}
	return course
}

func TestAComparisonHoldsAtEveryLook(t *testing.T) {
	must.BeLong(t)
	const trials, runs = 200, 400
	known := map[readback.Counts]readback.Standing{}
	standing := func(c readback.Counts) readback.Standing {
		if _, seen := known[c]; !seen {
			known[c] = described(c)
		}
		return known[c]
	}
	for name, c := range map[string]struct {
		first, second simulatedVersion
		// The shares of trials in which the first, and the second, is ever found worse.
		firstAtLeast, firstAtMost, secondAtMost float64
	}{
		"equal":                   {simulatedVersion{rate: 0.1}, simulatedVersion{rate: 0.1}, 0, promotion.CompareAlpha / 2, promotion.CompareAlpha / 2},
		"equal, failures sooner":  {simulatedVersion{rate: 0.1, lag: 100}, simulatedVersion{rate: 0.1}, 0, promotion.CompareAlpha / 2, promotion.CompareAlpha / 2},
		"equal, one is unread":    {simulatedVersion{rate: 0.3}, simulatedVersion{rate: 0.3, unreadable: 0.9}, 0, promotion.CompareAlpha / 2, promotion.CompareAlpha / 2},
		"25% against 2% is shown": {simulatedVersion{rate: 0.25}, simulatedVersion{rate: 0.02}, 0.99, 1, 0},
	} {
		random, found := rand.New(rand.NewPCG(1, 2)), map[promotion.Finding]float64{}
		for range trials {
			first, second := c.first.course(random, runs), c.second.course(random, runs)
			for i := range runs {
				if finding := promotion.Compare(standing(first[i]), standing(second[i])); finding != promotion.NotShown {
					found[finding] += 1.0 / trials
					break
				}
			}
		}
		t.Logf("%s: %v", name, found)
		if first := found[promotion.FirstWorse]; first < c.firstAtLeast || first > c.firstAtMost+1e-9 || found[promotion.SecondWorse] > c.secondAtMost {
			t.Errorf("%s: %v", name, found)
		}
	}
}

func TestADescriptionHasEveryRunOfTheAgents(t *testing.T) {
	got := promotion.Describe(readback.Standing{
		Counts: readback.Counts{Runs: 50, Failures: 1, Unknown: 2, Unfinished: 3}, Ahead: 30, AheadFailures: 4, AheadUnknown: 5,
		Others: readback.OtherRuns{Runs: 20, Failures: 6, Unknown: 7},
	})
	want := readback.Interval{Runs: 100, Refuted: 11, Unknown: 14, Lower: promotion.Lower(103, 11, 0.0125), Upper: promotion.Upper(103, 28, 0.0125)}
	if got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
	bad, good := described(readback.Counts{Runs: 100, Failures: 100}), described(readback.Counts{Runs: 100})
	if got := promotion.Compare(good, bad); got != promotion.SecondWorse {
		t.Errorf("no failures against only failures gives %s", got)
	}
	if bad.ContractDigest = "stricter"; promotion.Compare(good, bad) != promotion.Incomparable {
		t.Error("rates under two contracts are compared")
	}
}

func TestPickingAVersion(t *testing.T) {
	var f readback.Family
	for i, v := range []readback.Versions{{"model": "a"}, {"model": "a", "prompt": "9"}, {"model": "b", "prompt": "9"}, {"model": "c,d"}} {
		f.Registrations = append(f.Registrations, readback.Standing{Tuple: readback.Tuple{Versions: v}, Registration: &readback.Registration{Number: i + 1}})
	}
	for text, want := range map[string][]int{
		"a": {1}, "model=a": {1}, "model=a,prompt=9": {2}, "9,b": {3}, "b": {3}, "9": {2, 3}, "c,d": {4}, "3": {3}, "prompt=a": nil, "": nil,
	} {
		var got []int
		for _, s := range promotion.Pick(f, text) {
			got = append(got, s.Registration.Number)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%q picks %v, want %v", text, got, want)
		}
	}
}

func TestTheWorstComesFirst(t *testing.T) {
	// Each word is a model, a decision and perhaps a retirement, newest first.
	family := func(words string) (f readback.Family) {
		for word := range strings.FieldsSeq(words) {
			parts := append(strings.Split(word, ":"), "")
			s := readback.Standing{Tuple: readback.Tuple{Versions: readback.Versions{"model": parts[0]}}, Retired: readback.Retirement(parts[2])}
			s.Registration, s.Others.Withholds = &readback.Registration{Family: word}, parts[1] == "withheld"
			s.Decision = map[string]readback.Decision{"promote": readback.Promote, "demote": readback.Demote}[parts[1]]
			if s.Retired == readback.RetiredEdited {
				s.ContractDigest = "old"
			}
			f.Registrations = append(f.Registrations, s)
		}
		return f
	}
	for newestFirst, want := range map[string]string{
		"a:promote b:hold c:withheld d:demote":          "d:demote c:withheld b:hold a:promote",
		"a:promote a:demote:replaced":                   "a:promote",
		"a:hold a:demote:contract_edited":               "a:hold",
		"a:promote b:demote:contract_edited":            "b:demote:contract_edited a:promote",
		"a:promote b:hold:contract_edited":              "a:promote",
		"a:hold:contract_edited a:demote:replaced":      "a:hold:contract_edited",
		"a:promote b:hold:restored":                     "b:hold:restored a:promote",
		"a:hold:contract_edited b:hold:contract_edited": "a:hold:contract_edited b:hold:contract_edited",
	} {
		families := []readback.Family{family("z:promote"), family(newestFirst)}
		promotion.WorstFirst(families)
		if want == "a:promote" {
			families = families[1:] // equals keep their order
		}
		current, _ := promotion.Current(families[0])
		var got []string
		for _, s := range current {
			got = append(got, s.Registration.Family)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s gives %v, want %s", newestFirst, got, want)
		}
	}

	word := rapid.StringMatching(`[abc]:(promote|hold|demote|withheld)(:replaced|:contract_edited|:restored)?`)
	rapid.Check(t, func(t *rapid.T) {
		f := family(strings.Join(rapid.SliceOf(word).Draw(t, "standings"), " "))
		// A tuple has at most one standing in use.
		used := map[string]bool{}
		f.Registrations = slices.DeleteFunc(f.Registrations, func(s readback.Standing) bool {
			twice := used[s.Key()] && s.Retired == ""
			used[s.Key()] = used[s.Key()] || s.Retired == ""
			return twice
		})
		sorted := []readback.Family{f}
		promotion.WorstFirst(sorted)
		for _, model := range []string{"a", "b", "c"} {
			versions := readback.Versions{"model": model}
			before, after := f.Matching("", versions), sorted[0].Matching("", versions)
			if fmt.Sprint(before) != fmt.Sprint(after) {
				t.Fatalf("the order changes the gate's answer for %s", model)
			}
			if len(after) == 1 && after[0].Decision == readback.Demote && sorted[0].Registrations[0].Decision != readback.Demote {
				t.Fatalf("the gate says DEMOTE for %s, and no DEMOTE comes first", model)
			}
		}
	})
}
