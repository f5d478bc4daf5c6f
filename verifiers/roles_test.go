package verifiers_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/readback/readback/internal/chromium/chromiumtest"
	"github.com/readback/readback/internal/testkit/trial"
	"github.com/readback/readback/verifiers"
	"github.com/readback/readback/verifiers/browser/webpage"
)

// Each sample is a small page. Its target must find the element with the id hit and no other or, if it has none, nothing.
var roleSamples = [][2]string{
	{"link", `<a>x</a><a id=hit href=/x>x</a>`},
	{"button", `<input id=hit type=SUBMIT>`},
	{"button", `<button role=none>x</button><span id=hit role="button link">x</span>`},
	{"checkbox", `<input id=hit type=checkbox>`},
	{"radio", `<input id=hit type=radio>`},
	{"searchbox", `<input id=hit type=search>`},
	{"spinbutton", `<input id=hit type=number>`},
	{"slider", `<input id=hit type=range>`},
	{"textbox", `<input id=hit><input type=hidden><input type=Search>`},
	{"textbox", `<input id=hit type=date>`},
	{"listbox", `<select id=hit multiple></select><select></select>`},
	{"combobox", `<select multiple></select><select id=hit></select>`},
	{"option", `<select><option id=hit>x</select>`},
	{"rowheader", `<table><tr><th>x<th id=hit scope=ROW>x</table>`},
	{"columnheader", `<table><tr><th id=hit>x<th scope=row>x</table>`},
	{"gridcell", `<table><tr><td>x</table><table role=grid><tr><td id=hit>x</table>`},
	{"cell", `<table role=grid><tr><td id=hit>x</table>`},
	{"cell, name: b", `<table><tr><td>a<td id=hit>b</table>`},
	{"row, name: b c", `<table><tr><td>a<tr id=hit><td>b c</table>`},
	{"listitem, name: b", `<ul><li>a<li id=hit>b</ul>`},
	{"table", `<table id=hit><tr><td>x</table>`},
	{"caption", `<table><caption id=hit>x</caption></table>`},
	{"rowgroup", `<table><tbody id=hit><tr><td>x</table>`},
	{"region", `<section>x</section><section id=hit aria-label=x>x</section>`},
	{"dialog", `<dialog>x</dialog><dialog id=hit open>x</dialog>`},
	{"img", `<img alt="" width=9 height=9><img id=hit alt=x>`},
	{"progressbar", `<progress id=hit value=1></progress>`},
	{"separator", `<hr id=hit>`},
	{"constructor", `<b>x</b>`},
}

const plainRoles = `form=form group=fieldset meter=meter status=output list=ol term=dt definition=dd banner=header navigation=nav search=search main=main
	complementary=aside contentinfo=footer article=article heading=h2 paragraph=p blockquote=blockquote code=code emphasis=em strong=strong time=time figure=figure`

func TestRolesAreTheSameWithAndWithoutABrowser(t *testing.T) {
	t.Parallel()
	chromiumtest.Need(t)
	samples := slices.Clone(roleSamples)
	for pair := range strings.FieldsSeq(plainRoles) {
		role, tag, _ := strings.Cut(pair, "=")
		samples = append(samples, [2]string{role, fmt.Sprintf("<%s id=hit>x</%[1]s>", tag)})
	}
	for _, role := range webpage.Roles {
		if !slices.ContainsFunc(samples, func(s [2]string) bool { return strings.Split(s[0], ",")[0] == role.Name }) {
			t.Errorf("the role %s has no sample", role.Name)
		}
	}
	v := newVerifier(t, verifiers.Config{})
	pages := site{}
	for i, s := range samples {
		pages[fmt.Sprint("/", i)] = ok("<!doctype html><body><div id=sample>"+s[1]+"</div></body>", "Content-Type: text/html")
	}
	url := serve(t, pages)
	for i, s := range samples {
		want := `[{"id":null}]`
		if strings.Contains(s[1], "id=hit") {
			want = `[{"id":"hit"}]`
		}
		for _, render := range []bool{true, false} {
			e := trial.Read(t, v, fmt.Sprintf("{browser: {url: %q, render: %t, items: {css: '#sample'}, fields: {id: {role: %s, attr: id, optional: true}}}}", fmt.Sprint(url, "/", i), render, s[0]), "x")
			trial.Want(t, fmt.Sprintf("{role: %s} in %s, with render: %t", s[0], s[1], render), e, want)
		}
	}
}
