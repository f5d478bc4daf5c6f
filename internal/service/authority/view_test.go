package authority_test

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/service/authority"
)

// An audience lists a type's fields, by their JSON names, under the narrowest view that has them.
// A hidden field is left out of both views, or replaced with Readback's own words.
type audience struct{ outline, agent, hidden string }

var audiences = map[reflect.Type]audience{
	reflect.TypeFor[readback.Run](): {
		outline: `id contract_digest family position opened_by opened_at opened_by_claim deadline revoked counting traceparent state claim attempts reveal slot
			sensitive erased before effects account journal journal_omits verdict checks sources cause new lasts change receipts reviews choices`,
		agent: "allow", hidden: "capability summary",
	},
	reflect.TypeFor[readback.Opening]():  {outline: "contract versions trace_id parent agent negative", agent: "key params"},
	reflect.TypeFor[readback.Counting](): {outline: "registration ordinal excluded start_unknown needs_done undeclared_model repeats other"},
	reflect.TypeFor[readback.Claim]():    {outline: "status by at exited inferred", agent: "output"},
	reflect.TypeFor[readback.Slot]():     {outline: "at extra catch_up"},
	reflect.TypeFor[readback.Evidence](): {
		outline: "name resolved reason rung tried needs pages redirects items read_at whole fresh millis digest",
		hidden:  "detail blocked attachments location locations addresses unproven retry_at value tree",
	},
	reflect.TypeFor[readback.Attempts]():       {outline: "allowed earlier retry"},
	reflect.TypeFor[readback.EarlierAttempt](): {outline: "claim checks sources"},
	reflect.TypeFor[readback.Reveal]():         {outline: "sources checks"},
	reflect.TypeFor[readback.Attempt]():        {outline: "rung reason", hidden: "detail"},
	reflect.TypeFor[readback.Effect]():         {outline: "span_id forbidden ungranted attempted", agent: "name"},
	reflect.TypeFor[readback.Allowance]():      {agent: "quota"},
	reflect.TypeFor[readback.Action]():         {agent: "operation origin object"},
	reflect.TypeFor[readback.JournalEntry]():   {outline: "decision reason by at outcome reported_at", agent: "key attempt"},
	reflect.TypeFor[readback.Check]():          {outline: "name expect result doubt", hidden: "detail values"},
	reflect.TypeFor[readback.Lasting]():        {outline: "due_at began_at ended_at issued", hidden: "earlier_sources"},
	reflect.TypeFor[readback.Change]():         {outline: "result counts sources", hidden: "added removed changed"},
	reflect.TypeFor[readback.ChangeCounts]():   {outline: "added removed changed"},
	reflect.TypeFor[readback.Comparison]():     {outline: "name result obstacle counts baseline"},
	reflect.TypeFor[readback.Baseline]():       {outline: "run read_at fallback digest compared redefined out_of_step"},
	reflect.TypeFor[readback.Receipt]():        {outline: "digest leaf verdict effects key_id issued_at retry"},
	reflect.TypeFor[readback.Review]():         {outline: "action by at reviewed issued", hidden: "via note earlier_checks earlier_sources"},
	reflect.TypeFor[readback.Choice]():         {outline: "by at answer bound budget correct labelled_by", agent: "why"},
	reflect.TypeFor[readback.ChoiceRequest]():  {agent: "key operation target confidence target_confidence"},
}

func TestAViewHasExactlyTheListedFields(t *testing.T) {
	var run readback.Run
	fill(reflect.ValueOf(&run).Elem())
	run.Reveal = &readback.Reveal{Sources: []string{"another"}, Checks: []string{"another"}}
	erased := run
	run.Erased = false
	agent := readback.Token{Role: readback.RoleAgent, Grants: []string{run.Contract}}
	for name, c := range map[string]struct {
		by       readback.Token
		run      readback.Run
		forAgent bool
	}{
		"an agent":                 {agent, run, true},
		"a reviewer with no grant": {readback.Token{Role: readback.RoleReviewer}, run, false},
		"an erased run":            {agent, erased, false},
	} {
		t.Run(name, func(t *testing.T) {
			compare(t, "run", reflect.ValueOf(c.run), reflect.ValueOf(authority.View(c.by, c.run)), c.forAgent)
		})
	}
}

func TestRevealAddsOnlyValuesToTheAgentsView(t *testing.T) {
	var run readback.Run
	fill(reflect.ValueOf(&run).Elem())
	run.Erased, run.Checks[0].Doubt, run.Attempts.Earlier[0].Checks[0].Doubt = false, "", readback.DoubtUnproven
	run.Attempts.Earlier[0].Sources[0].Resolved = false
	unrevealed := run
	unrevealed.Reveal = nil
	for granted, by := range map[bool]readback.Token{true: {Role: readback.RoleAgent, Grants: []string{run.Contract}}, false: {Role: readback.RoleAgent}} {
		got, want := authority.View(by, run), authority.View(by, unrevealed)
		want.Reveal, want.Summary = run.Reveal, got.Summary
		if granted {
			want.Sources[0].Value, want.Checks[0].Detail, want.Checks[0].Values = run.Sources[0].Value, marker, run.Checks[0].Values
		}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("of a sensitive run, with a grant %t:\n got %+v\nwant %+v", granted, got, want)
		}
	}
}

const marker = "MARKER"

var timeType = reflect.TypeFor[time.Time]()

// fill gives every field a value that is not its zero.
func fill(v reflect.Value) {
	switch kind := v.Kind(); {
	case v.Type() == timeType:
		v.Set(reflect.ValueOf(time.Unix(1e9, 0)))
	case kind == reflect.Struct:
		for _, field := range v.Fields() {
			fill(field)
		}
	case kind == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem())
	case kind == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0))
	case kind == reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(reflect.Zero(v.Type().Key()), reflect.Zero(v.Type().Elem()))
	case kind == reflect.String:
		v.SetString(marker)
	case kind == reflect.Bool:
		v.SetBool(true)
	default:
		v.Set(reflect.ValueOf(1).Convert(v.Type()))
	}
}

// compare holds a value that is meant to be shown against its view.
func compare(t *testing.T, path string, whole, view reflect.Value, forAgent bool) {
	switch kind := whole.Kind(); {
	case view.IsZero() && !whole.IsZero() && kind != reflect.Struct:
		t.Errorf("%s is listed as shown, and package views leaves it out", path)
	case kind == reflect.Pointer:
		compare(t, path, whole.Elem(), view.Elem(), forAgent)
	case kind == reflect.Slice:
		compare(t, path, whole.Index(0), view.Index(0), forAgent)
	case kind == reflect.Struct && whole.Type() != timeType:
		compareFields(t, path, whole, view, forAgent)
	case !reflect.DeepEqual(whole.Interface(), view.Interface()):
		t.Errorf("%s is shown as %v, not as %v", path, view, whole)
	}
}

func compareFields(t *testing.T, path string, whole, view reflect.Value, forAgent bool) {
	listed := audiences[whole.Type()]
	for field, value := range whole.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		name = cmp.Or(strings.Trim(name, "-"), field.Name)
		in := func(names string) bool { return slices.Contains(strings.Fields(names), name) }
		switch at, shown := path+"."+name, view.FieldByIndex(field.Index); {
		case field.Anonymous:
			compare(t, path, value, shown, forAgent)
		case in(listed.outline), in(listed.agent) && forAgent:
			compare(t, at, value, shown, forAgent)
		case !in(listed.agent) && !in(listed.hidden):
			t.Errorf("%s is new: list it in audiences, and copy it in package views if it may be shown", at)
		case !shown.IsZero() && (shown.Kind() != reflect.String || shown.String() == marker):
			t.Errorf("%s is shown, and must not be", at)
		}
	}
}
