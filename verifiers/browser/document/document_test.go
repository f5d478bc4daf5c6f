package document_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/internal/chromium/chromiumtest"
	"github.com/readback/readback/internal/demo/world"
	"github.com/readback/readback/internal/secrets"
	"github.com/readback/readback/internal/secrets/login"
	"github.com/readback/readback/internal/testkit/trial"
	"github.com/readback/readback/verifiers"
	"github.com/readback/readback/verifiers/rungs"
)

const (
	rows   = `items: {css: li}, fields: {t: {}}`
	number = `items: {css: li}, fields: {t: {as: number}}`
	justA  = `[{"t":"a"}]`
)

// Each page's want is its rows, or the reason why it has none. A browser must give the same rows,
// and the same reason where the name starts with "both:".
var pages = []struct{ name, keys, html, want string }{
	{"hidden rows", rows, `<link rel=stylesheet href=/s.css><style>.x{display:none} #k{display:block} @media print{li{display:none}}</style>
		<li hidden>1<li class=x>2<li class=x id=k>a<li class=gone>3<li style="visibility:hidden">4</li><details><li>5</details><template><li>6</template>`, justA},
	{"text", rows, `<li>a<b>b</b><span hidden>x</span><p>c<br>d&nbsp; e</p>`, `[{"t":"ab c d e"}]`},
	{"charset", rows, "<meta charset=windows-1252><li>\x80 caf\xe9", `[{"t":"€ café"}]`},
	{"roles and labels", `items: {role: row}, fields: {n: {label: Cents, as: int}, u: {role: link, name: Open it, attr: href}}`,
		`<table><tr><td><label>Cents <input value="1,200"></label><td><a href=/u>Open <img alt=it></a><a href=/v>Open</a></table>`, `[{"n":1200,"u":"/u"}]`},
	{"a form", rows + `, steps: [{fill: {label: Q}, value: "a&b"}, {select: {role: combobox}, value: Two}, {click: {role: button, name: Go}}]`,
		`<form action=/echo><input name=q aria-label=Q><select name=s><option>One<option value=2>Two</select><input type=checkbox name=c><button>Go</button></form>`, `[{"t":"q=a%26b;s=2"}]`},
	{"a frame", `items: {css: li, frame: [iframe]}, fields: {t: {}}`, `<li>outer</li><iframe src="/echo?a"></iframe>`, justA},
	{"pages", rows + `, next: {text: Next}`, `<li>a</li><a href="/echo?b">Next</a>`, `[{"t":"a"},{"t":"b"}]`},
	{"an empty list", rows + `, empty: {text: None}`, `<p>None`, `[]`},
	{"a hidden empty marker", rows + `, empty: {text: None}`, `<link rel=stylesheet href=/s.css><p class=gone>None`, "incomplete"},
	{"an unfollowed link", rows, `<li>a</li><a href=/2>Next ›</a>`, "incomplete"},
	{"both: a cut-off body", rows, `<body><li>a`, "incomplete"},
	{"an ambiguous field", `items: {css: li}, fields: {t: {css: b}}`, `<li><b>1</b><b>2</b>`, "incomplete"},
	{"a wrong total", rows + `, total: {css: p}`, `<p>1 of 2</p><li>a`, "incomplete"},
	{"a spinner", rows, `<ul aria-busy=true><li>a</ul>`, "incomplete"},
	{"a POST form", rows + `, steps: [{submit: {css: form}}]`, `<form method=post action=/echo>x</form>`, "incomplete"},
	{"a sign-in screen", rows, `<input type=password>`, "auth"},
	{"a row for wide windows", rows, `<style>.d{display:none}@media(min-width:768px){.d{display:block}}</style><li>a<li class=d>b`, "incomplete"},
	{"a row for narrow windows", rows, `<style media="(min-width:768px)">.m{display:none}</style><li>a</li><div class=m><li>a</div>`, "incomplete"},
	{"a responsive layout", rows, `<style>@media(max-width:600px){li{display:block} nav{display:none}} .x{display:none}</style><nav>n</nav><li>a<li class=x>b`, justA},
	{"form fields", rows, `<li><input value=paid><li><select><option>paid<option selected>void</select><li><textarea>x</textarea><li><input type=password value=p>a`,
		`[{"t":"paid"},{"t":"void"},{"t":"x"},{"t":"a"}]`},
	{"ticks", `items: {css: li}, fields: {t: {css: input}}`, `<li><input type=checkbox value=paid><li><input type=radio value=paid checked>`, `[{"t":"false"},{"t":"true"}]`},
	{"a whole list with a pager", rows, `<li>a</li><p>Showing 1 to 1 of 1<h2>Loading dock</h2><nav class=pagination><a href="?page=1">1</a><button>25</button></nav>`, justA},
	{"numbered pages", rows + `, next: {text: Weiter}`, `<li>a</li><a href="/echo?page=2">2</a> <a href="/echo?page=2">Weiter</a>`, `[{"t":"a"},{"t":"page=2"}]`},
	{"an empty marker that is an alert", rows + `, empty: {text: No failed refunds}`, `<p role=alert>No failed refunds<p role=alert>Welcome back`, `[]`},
	{"a number in parts", number, `<li><span>$</span>12<small>.50</small><li>1<mark>25</mark>0<li>1<!-- -->2`, `[{"t":12.5},{"t":1250},{"t":12}]`},
	{"a text in parts", rows, `<li>re_<b>1</b><i>2</i><li><b>1</b> <b>2</b>`, `[{"t":"re_12"},{"t":"1 2"}]`},
	{"an encoding that is stated late", rows, "<!--" + strings.Repeat(" ", 1100) + "--><meta charset=utf-8><li>Payé", `[{"t":"Payé"}]`},
	{"an unstated encoding beside the rows", rows, "<p>caf\xe9<li>a", justA},
	{"both: raised cents", number, `<li>12<sup>50</sup>`, "wrong_type"},
	{"both: raised cents as text", rows, `<li>$12<sup>50</sup>`, "wrong_type"},
	{"both: an old price and a new one", number, `<li><s>12</s> <b>500</b>`, "wrong_type"},
	{"both: an unstated encoding", rows, "<li>Pay\xe9", "wrong_type"},
	{"both: UTF-8 that is said to be Latin-1", rows, "<meta charset=iso-8859-1><li>Payé", "wrong_type"},
	{"both: Latin-1 that is said to be UTF-8", rows, "<meta charset=utf-8><li>Pay\xe9", "wrong_type"},
	{"unstated UTF-8", rows, "<p>" + strings.Repeat("x", 1100) + "<li>Payé", `[{"t":"Payé"}]`},
	{"both: a later page", rows, `<li>a</li><a href="?page=2">Weiter</a>`, "incomplete"},
	{"both: numbered buttons", rows, `<li>a</li><nav aria-label=Pagination><b>1</b><button>2</button></nav>`, "incomplete"},
	{"both: a range", rows, `<li>a</li><p>Showing <b>1</b> to <b>1</b> of <b>2</b> entries`, "incomplete"},
	{"both: loading", rows, `<li>a</li><p>Loading&hellip;`, "incomplete"},
	{"both: an error", rows + `, empty: {text: None}`, `<div role=alert>Could not load refunds.</div><p>None`, "incomplete"},
}

func TestFetchedPages(t *testing.T) { readPages(t, false) }

func TestABrowserGivesTheSameRows(t *testing.T) {
	chromiumtest.Need(t)
	readPages(t, true)
}

func readPages(t *testing.T, render bool) {
	v := verifiers.New(verifiers.Config{})
	defer v.Close()
	for _, page := range pages {
		if render && page.want[0] != '[' && !strings.HasPrefix(page.name, "both:") {
			continue
		}
		site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			kind, body := "text/html", page.html
			switch r.URL.Path {
			case "/s.css":
				kind, body = "text/css", ".gone { display: none !important }"
			case "/echo":
				body = "<li>" + strings.ReplaceAll(r.URL.RawQuery, "&", ";")
			}
			w.Header().Set("Content-Type", kind)
			_, _ = io.WriteString(w, body)
		}))
		t.Cleanup(site.Close)
		c, err := rungs.Format.Parse("c.yaml", fmt.Appendf(nil,
			"name: c\nsources: {s: {browser: {url: %q, render: %t, %s}}}\nchecks: [{name: c, expect: size(s) > 0}]", site.URL+"/", render, page.keys))
		if err != nil {
			t.Fatal(page.name, err)
		}
		e := v.Read(t.Context(), c, contract.Facts{})[0]
		// A browser has to guess an encoding that is not stated, and may guess wrong.
		guessed := render && page.name == "unstated UTF-8" && e.Reason == readback.ReasonWrongType
		if got := string(e.Value) + string(e.Reason); got != page.want && !guessed {
			t.Errorf("%s: got %s (%s), want %s", page.name, got, e.Detail, page.want)
		}
	}
}

func TestStepsThatNeedABrowserAreRefused(t *testing.T) {
	for _, keys := range []string{"steps: [{press: {css: a}, value: Enter}]", "steps: [{click: {role: tab}}]", "scroll: true"} {
		_, err := rungs.Format.Parse("c.yaml", fmt.Appendf(nil,
			"name: c\nsources: {s: {browser: {url: 'https://a.example/', render: false, %s, %s}}}\nchecks: [{name: c, expect: size(s) > 0}]", rows, keys))
		if err == nil || !strings.Contains(err.Error(), "a browser") {
			t.Errorf("%s gave %v", keys, err)
		}
	}
}

// portal gives a world with one refund, and a way to read it.
func portal(tb testing.TB, l world.Login) (*world.World, func() readback.Evidence) {
	w, logins, request := world.New(), secrets.Files(tb.TempDir()), world.NewRequest("o", 1200)
	w.Put(request)
	site := httptest.NewServer(w)
	tb.Cleanup(site.Close)
	state, err := login.Parse(w.StorageState(site.URL, l))
	if err == nil {
		_, err = login.Save(tb.Context(), logins, world.LoginName, state, time.Now())
	}
	if err != nil {
		tb.Fatal(err)
	}
	c, err := rungs.Format.Parse("c.yaml", []byte(strings.Replace(string(world.PortalContract(site.URL, time.Second, time.Second)), "render: true", "render: false", 1)))
	if err != nil {
		tb.Fatal(err)
	}
	v := verifiers.New(verifiers.Config{Vault: logins})
	tb.Cleanup(v.Close)
	return w, func() readback.Evidence { return v.Read(tb.Context(), c, contract.Facts{Params: request.Params()})[0] }
}

func TestALoginIsKeptAsItRotatesUntilItExpires(t *testing.T) {
	w, read := portal(t, world.Login{Rotates: true})
	for i, fault := range []world.Fault{world.NoFault, world.Outage, world.NoFault, world.NoFault} {
		w.SetQuirks("o", world.Quirks{Fault: fault})
		if e := read(); e.Resolved != (fault == world.NoFault) {
			t.Fatalf("read %d gave %+v", i, e)
		}
	}
	w.ExpireLogins()
	if e := read(); e.Reason != readback.ReasonAuth || !strings.Contains(e.Detail, "readback login portal") {
		t.Errorf("an expired login gave %+v", e)
	}
}

func BenchmarkPortal(b *testing.B) {
	_, read := portal(b, world.Login{})
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			if e := read(); e.Items != 1 {
				b.Error(e.Detail)
			}
		}
	})
}

func TestAMissingPageMayBeAPrivateOne(t *testing.T) {
	site, v := httptest.NewServer(http.NotFoundHandler()), verifiers.New(verifiers.Config{})
	defer site.Close()
	defer v.Close()
	e := trial.Read(t, v, `{browser: {url: "`+site.URL+`/{x}", render: false, `+rows+`}}`, "private")
	trial.Want(t, "with no login", e, "bad_status: if the page is private, sign in with `readback login NAME URL`")
}
