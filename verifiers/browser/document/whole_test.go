package document_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/chromium/chromiumtest"
	"github.com/readback/readback/internal/testkit/trial"
	"github.com/readback/readback/verifiers"
)

// reader reads a page on one of the two rungs. keys go into the rung, and beside onto the source.
type reader struct {
	render bool
	read   func(t *testing.T, url, keys, beside string) readback.Evidence
}

func onBothRungs(t *testing.T, test func(*testing.T, reader)) {
	t.Helper()
	for name, render := range map[string]bool{"fetched": false, "rendered": true} {
		t.Run(name, func(t *testing.T) {
			if render {
				chromiumtest.Need(t)
			}
			v := verifiers.New(verifiers.Config{})
			defer v.Close()
			test(t, reader{render, func(t *testing.T, url, keys, beside string) readback.Evidence {
				t.Helper()
				return trial.Read(t, v, fmt.Sprintf("{browser: {url: %q, render: %t, %s}, %s}", url, render, keys, beside), "x")
			}})
		})
	}
}

// outcomeOf gives the basis and the number of rows, or the reason for having none.
func outcomeOf(e readback.Evidence) string {
	if !e.Resolved {
		return string(e.Reason)
	}
	return fmt.Sprint(e.Whole, " ", e.Items)
}

// site serves what pages holds by path and query, and anything else as text that holds the row b.
func site(t *testing.T, pages *sync.Map) string {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		if page, ok := pages.Load(r.URL.RequestURI()); ok {
			_, _ = io.WriteString(w, fmt.Sprint("<!doctype html><body>", page, "</body>"))
			return
		}
		_, _ = io.WriteString(w, "<li class=r>b</li>")
	}))
	t.Cleanup(server.Close)
	return server.URL
}

const (
	refunds  = `items: {css: li.r}, fields: {t: {}}, empty: {text: None}`
	withNext = refunds + `, next: {role: link, name: Next}`
	unpaged  = `unpaged: true`
	one      = `<ul id=list><li class=r>a</li></ul>`
	addB     = `list.insertAdjacentHTML('beforeend', '<li class=r>b</li>')`
	// ordinary is a page as sites have them, with %s for its list.
	ordinary = `<header><a href=/>Shop</a><nav><a href=/orders>Orders</a> <a href=/kunden>Kunden</a></nav><button aria-haspopup=menu>Ada</button><button>Sign out</button></header>
		<main><h1>Refunds</h1><form><input name=q><select name=status><option>all<option>failed</select><button>Los</button></form>
		<div><a href="?sort=date">Date</a> <a href="?status=failed">Failed</a> <button>New refund</button></div>%s
		<button>Export CSV</button> <a href=/>Back to the shop</a> <a href=#list>Up</a> <select name=size><option>25<option>50</select>
		<details><summary>How refunds work</summary><p>They take five days to arrive.</details></main>
		<aside><a href=/news>See all</a></aside><footer><a href=/impressum>Impressum</a> <a href=mailto:a@shop.example>Mail</a></footer>`
)

func TestWhatMakesAListWhole(t *testing.T) {
	t.Parallel()
	var pages sync.Map
	address := site(t, &pages)
	onBothRungs(t, func(t *testing.T, r reader) {
		for _, c := range []struct{ name, page, second, keys, beside, want, advice string }{
			{name: "no word on paging", page: one, keys: refunds, want: "unproven 1", advice: "`unpaged: true`"},
			{name: "declared", page: fmt.Sprintf(ordinary, one), keys: refunds, beside: unpaged, want: "declared 1"},
			{name: "one page of a paged list", page: fmt.Sprintf(ordinary, one), keys: withNext, want: "paged 1"},
			{name: "marked empty", page: fmt.Sprintf(ordinary, `<p id=list>None</p>`), keys: refunds, want: "counted 0"},
			{name: "counted", page: `<b>1 refund</b>` + one + `<button>Zxq</button>`, keys: refunds + `, total: {css: b}`, want: "counted 1"},
			{name: "paged to its end", page: one + `<button>Drucken</button><p><a href="?c=x">Next</a></p>`,
				second: `<ul><li class=r>b</ul><button>Drucken</button><p><button>Zurück</button></p>`, keys: withNext, want: "paged 2"},
			{name: "a spent next", page: `<button>Zxq</button><p>Refunds</p>` + one + `<a href=# aria-disabled=true>Next</a>`, keys: withNext, want: "paged 1"},
			{name: "a control that the contract names", page: one + `<button>Drucken</button>`, keys: refunds, beside: `unpaged: [Drucken]`, want: "declared 1"},
			{name: "a blank pattern for rows", page: `<ul><li class=r>a<li class=r hidden></ul>`, keys: refunds, beside: unpaged, want: "declared 1"},

			{name: "See more", page: one + `<button>See more</button>`, keys: refunds, beside: `unpaged: [See more]`, want: "incomplete"},
			{name: "a total of this page alone", page: `<b>1</b>` + one + `<a href="?page=2">Zxq</a>`, keys: refunds + `, total: {css: b}`, want: "incomplete"},
			{name: "another language", page: one + `<button>さらに表示</button>`, keys: refunds, beside: unpaged, want: "unproven 1", advice: `unpaged: ["さらに表示"]`},
			{name: "no label", page: one + `<button class=down><svg width=9 height=9></svg></button>`, keys: withNext, want: "unproven 1", advice: `"button.down"`},
			{name: "a next that is called something else", page: one + `<a href="?c=x">Tovább</a>`, keys: withNext, want: "unproven 1", advice: "Tovább"},
			{name: "a control far from the list", page: `<header><button>Zxq</button></header>` + one, keys: withNext, want: "unproven 1", advice: "`unpaged: true`"},
			{name: "a control on the last page", page: one + `<p><a href="?c=x">Next</a></p>`, second: `<ul><li class=r>b</ul><button>Zxq</button>`, keys: withNext, want: "unproven 2"},
			{name: "a control on the first page", page: one + `<button>Zxq</button><p><a href="?c=x">Next</a></p>`, keys: withNext, want: "unproven 2"},
			{name: "a link to the whole list", page: one + `<a href=/all>View all</a>`, keys: refunds, beside: unpaged, want: "unproven 1"},
			{name: "a note", page: one + `<p>and 1 more</p>`, keys: refunds, beside: unpaged, want: "unproven 1"},
			{name: "a control in the last row", page: `<ul><li class=r>a <button>+1 more</button></ul>`, keys: refunds, beside: unpaged, want: "unproven 1"},
			{name: "a list of pages", page: `<select><option>1<option>2</select>` + one, keys: refunds, beside: unpaged, want: "unproven 1"},
			{name: "an empty first page", page: `<p>None</p><a href="?c=x">Zxq</a>`, keys: refunds, want: "unproven 0"},
			{name: "a closed details", page: one + `<details><summary>Help</summary><li class=r>b</details>`, keys: refunds, beside: unpaged, want: "unproven 1", advice: "does not show"},
			{name: "a hidden row", page: `<ul><li class=r>a<li class=r style="display:none">a</ul>`, keys: withNext, beside: unpaged, want: "unproven 1"},
			{name: "a hidden row on an earlier page", page: `<ul><li class=r>a<li class=r hidden>c</ul><a href="?c=x">Next</a>`, keys: withNext, want: "unproven 2"},
			{name: "another tab", page: `<div role=tab aria-selected=true>A</div><div role=tab>B</div><p>Refunds</p>` + one, keys: refunds, beside: unpaged, want: "unproven 1"},
			{name: "a row after ten minutes", page: one + `<script>setTimeout(() => ` + addB + `, 6e5)</script>`, keys: refunds, beside: unpaged, want: "unproven 1"},
		} {
			pages.Clear()
			pages.Store("/refunds", c.page)
			if c.second != "" {
				pages.Store("/refunds?c=x", c.second)
			}
			if e := r.read(t, address+"/refunds", c.keys, c.beside); outcomeOf(e) != c.want || !strings.Contains(e.Unproven, c.advice) {
				t.Errorf("%s: got %s (%s%s), want %s with %q", c.name, outcomeOf(e), e.Detail, e.Unproven, c.want, c.advice)
			}
		}
	})
}

func TestRowsThatAScriptHoldsBack(t *testing.T) {
	t.Parallel()
	chromiumtest.Need(t)
	var pages sync.Map
	address, v := site(t, &pages), verifiers.New(verifiers.Config{})
	defer v.Close()
	const fetchB = `fetch('/rest').then(r => r.text()).then(row => list.innerHTML += row)`
	for _, c := range []struct{ name, html, script, keys, want string }{
		{name: "after 6 seconds", script: `setTimeout(() => ` + addB + `, 6000)`, want: "declared 2"},
		{name: "fetched after 20 seconds", script: `setTimeout(() => ` + fetchB + `, 20000)`, want: "declared 2"},
		{name: "on the 70th tick", script: `let n = 0; setInterval(() => ++n == 70 && ` + addB + `, 100)`, want: "declared 2"},
		{name: "by the time of day", script: `const at = +new Date + 8000, t = setInterval(() => Date.now() > at && (clearInterval(t), ` + addB + `), 500)`, want: "declared 2"},
		{name: "by the frames' clock", script: `requestAnimationFrame(function f(t) { t > 9000 ? ` + addB + ` : requestAnimationFrame(f) })`, want: "declared 2"},
		{name: "after sleeps", script: `(async () => { for (let i = 0; i < 7; i++) await new Promise(r => setTimeout(r, 1000)); ` + addB + ` })()`, want: "declared 2"},
		{name: "after an animation", script: `list.animate({opacity: [1, 0.9]}, 9000).finished.then(() => ` + addB + `)`, want: "declared 2"},
		{name: "fetched after 2 minutes", script: `setTimeout(() => ` + fetchB + `, 120000)`, want: "unproven 1"},
		{name: "a page every 10 seconds", script: `let n = 0; setInterval(() => fetch('/rest?part=' + ++n).then(r => r.text()).then(row => n > 1 && (list.innerHTML += row)), 10000)`, want: "unproven 1"},
		{name: "on the 90th second", script: `let n = 0; setInterval(() => ++n == 90 && ` + addB + `, 1000)`, want: "unproven 1"},
		{name: "after a late redirect", script: `setTimeout(() => location = '?zxq=1', 6000)`, want: "unproven 1"},
		{name: "from a worker", script: `new Worker(URL.createObjectURL(new Blob(['setTimeout(() => postMessage(1), 6e4)']))).onmessage = () => ` + addB, want: "unproven 1"},
		{name: "behind a listener", html: `<span id=x>Zxq</span>`, script: `x.addEventListener('click', () => ` + addB + `)`, want: "unproven 1"},
		{name: "behind the document's listener", html: `<div class=zq>Zxq</div>`, script: `document.addEventListener('click', e => e.target.closest('.zq') && ` + addB + `)`, want: "unproven 1"},
		{name: "behind a data attribute", html: `<p data-zq=1>Zxq</p>`, script: `document.onclick = e => e.target.dataset.zq && ` + addB, want: "unproven 1"},
		{name: "behind a pointer", html: `<span style="cursor:pointer">Zxq</span>`, want: "unproven 1"},
		{name: "behind the wheel", script: `list.style.overflow = 'hidden'; list.addEventListener('wheel', () => ` + addB + `)`, want: "unproven 1"},

		{name: "a page that reloads itself", script: `setTimeout(() => location.reload(), 10000)`, want: "declared 1"},
		{name: "a page that signs an idle user out", script: `setTimeout(() => { list.remove(); location = '/logout' }, 9e5)`, want: "declared 1"},
		{name: "a listener for something else", html: `<p class=note>Zxq</p>`, script: `addEventListener('click', e => e.target.closest('.menu')?.remove())`, want: "declared 1"},
		{name: "a poll", script: `const poll = () => fetch('/news?t=' + Date.now()).then(r => r.text()); poll(); setInterval(poll, 60000)`, want: "declared 1"},
		{name: "an uneven clock", script: `(function tick() { document.title = Date.now(); setTimeout(tick, 900 + Math.random() * 99) })()`, want: "declared 1"},
		{name: "a time-out that is not reached", script: `const t = setTimeout(() => list.remove(), 20000); fetch('/news').then(r => r.text()).then(() => clearTimeout(t))`, want: "declared 1"},
		{name: "rows that a step filters out", html: `<input oninput="window.list.lastChild.hidden = true">`, script: addB, keys: `, steps: [{fill: {css: input}, value: a}]`, want: "declared 1"},
		{name: "the tab that a step chose", html: `<b role=tab>A</b><b role=tab>B</b><div role=tabpanel hidden><li class=r>b</div>`, keys: `, steps: [{click: {role: tab, name: A}}]`, want: "declared 1"},
		{name: "pages that a script turns", html: `<button onclick="for (const row of list.children) row.hidden = !row.hidden; this.disabled = true">On</button>`,
			script: addB + `; list.lastChild.hidden = true`, keys: `, next: {text: "On"}`, want: "paged 2"},
	} {
		pages.Clear()
		pages.Store("/refunds", one+c.html+"<script>"+c.script+"</script>")
		e := trial.Read(t, v, fmt.Sprintf("{browser: {url: %q, %s}, unpaged: true}", address+"/refunds", refunds+c.keys), "x")
		if outcomeOf(e) != c.want {
			t.Errorf("%s: got %s (%s%s), want %s", c.name, outcomeOf(e), e.Detail, e.Unproven, c.want)
		}
	}
}

// Whatever the control is called and wherever it stands, the rows before it never pass for the whole list.
func TestRowsBehindARandomControl(t *testing.T) {
	t.Parallel()
	var pages sync.Map
	address := site(t, &pages)
	kinds := []string{
		`<button type=button>%[1]s</button>`, `<a href="#">%[1]s</a>`, `<a href="?%[2]s=%[2]s">%[1]s</a>`, `<div role=button>%[1]s</div>`, `<span onclick="f()">%[1]s</span>`,
		`<form><input type=hidden name=%[2]s value=1><input type=submit value="%[1]s"></form>`, `<details><summary>%[1]s</summary></details>`,
		`<button aria-label="%[1]s"></button>`, `<button class=%[2]s></button>`, `<a href="javascript:f()">%[1]s</a>`,
	}
	const layout = `<header>%s</header><main>%s<h1>Refunds</h1><p>Today</p><div>%s<ul>%s<li class=r>a</li>%s</ul>%s</div><nav>%s</nav></main>%s<footer>%s</footer><aside>%s</aside>`
	beside := []bool{false, false, true, true, true, true, true, true, true, false}
	onBothRungs(t, func(t *testing.T, r reader) {
		random, cases := rand.New(rand.NewPCG(12, 2)), 500
		if r.render {
			cases = 40
		}
		word := func(letters string) string {
			from, word := []rune(letters), make([]rune, 5+random.IntN(6))
			for i := range word {
				word[i] = from[random.IntN(len(from))]
			}
			return string(word)
		}
		for range cases {
			const latin = "abcdefghijklmnopqrstuvwxyz"
			label := word([]string{latin, "абвгдежзик", "さらに表示次へ", "▾▸+…⌄"}[random.IntN(4)])
			slots, place := []any{"", "", "", "", "", "", "", "", "", ""}, random.IntN(len(beside))
			slots[place] = fmt.Sprintf(kinds[random.IntN(len(kinds))], label, word(latin))
			// `unpaged: true` is the contract's own word for the parts of the page that are apart from the list.
			keys, declared := []string{refunds, withNext}[random.IntN(2)], ""
			if beside[place] && random.IntN(2) == 0 {
				declared = unpaged
			}
			pages.Clear()
			pages.Store("/refunds", fmt.Sprintf(layout, slots...))
			if e := r.read(t, address+"/refunds", keys, declared); outcomeOf(e) != "unproven 1" && e.Reason != readback.ReasonIncomplete {
				t.Errorf("got %s from %s, with %s %s", outcomeOf(e), fmt.Sprintf(layout, slots...), keys, declared)
			}
		}
		pages.Clear()
		pages.Store("/refunds", strings.ReplaceAll(layout, "%s", ""))
		if e := r.read(t, address+"/refunds", withNext, ""); outcomeOf(e) != "paged 1" {
			t.Errorf("with no control, got %s: %s", outcomeOf(e), e.Unproven)
		}
	})
}

func TestADocumentThatBreaksOff(t *testing.T) {
	t.Parallel()
	const half, rest = `<!doctype html><li class=r>a</li>`, `<li class=r>b</li></body></html>`
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, _ = io.WriteString(packer, half)
	_ = packer.Flush()
	packedHalf := packed.String()
	_, _ = io.WriteString(packer, rest)
	_ = packer.Close()
	sized := func(body string) string { return fmt.Sprintf("Content-Length: %d\r\n\r\n%s", len(body), body) }
	chunked := func(body string) string {
		return fmt.Sprintf("Transfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n", len(body), body)
	}
	const zipped, app = "Content-Encoding: gzip\r\n", `<ul id=list></ul><script>fetch('/closed').then(r => r.text()).then(rows => list.innerHTML = rows)</script>`
	replies := map[string][2]string{
		"/closed":         {"\r\n" + half, "incomplete"},
		"/closed-whole":   {"\r\n" + half + rest, "declared 2"},
		"/in-a-script":    {"\r\n" + `<script>const end = '</html>'</script>` + half, "incomplete"},
		"/gzip-closed":    {zipped + "\r\n" + packedHalf, "incomplete"},
		"/gzip-sized":     {zipped + sized(packedHalf), "incomplete"},
		"/gzip-chunked":   {zipped + chunked(packedHalf), "incomplete"},
		"/gzip-whole":     {zipped + chunked(packed.String()), "declared 2"},
		"/failed-halfway": {chunked(`<ul><li class=r>a</li>`), "incomplete"},
		"/no-end-tags":    {chunked(`<ul><li class=r>a</ul>`), "declared 1"},
		"/app":            {sized(app), "unproven 1"},
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nConnection: close\r\n"+replies[r.URL.Path][0])
			_ = conn.Close()
		}
	}))
	t.Cleanup(server.Close)
	onBothRungs(t, func(t *testing.T, r reader) {
		for path, c := range replies {
			if e := r.read(t, server.URL+path, refunds, unpaged); outcomeOf(e) != c[1] && (r.render || path != "/app") {
				t.Errorf("%s: got %s (%s%s), want %s", path, outcomeOf(e), e.Detail, e.Unproven, c[1])
			}
		}
	})
}
