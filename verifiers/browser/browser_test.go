package browser

import (
	"bytes"
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/readback/readback"
)

func script(code string) string { return frame + "<script>" + code + "</script>" }

// virtual draws only those of 40 rows that are in sight. attributes is JavaScript for those of row i.
func virtual(attributes string) string {
	return `<div id=box style="height:200px;overflow:auto"><ul id=list style="height:800px;position:relative;margin:0"></ul></div><script>
	(box.onscroll = () => { list.innerHTML = ''; const first = Math.floor(box.scrollTop / 20);
	for (let i = first; i < Math.min(first + 11, 40); i++) list.innerHTML += '<li ' + ` + attributes + ` + ' style="position:absolute;top:' + i * 20 + 'px">' + i + '</li>' })()</script>`
}

func numbers(n int) string {
	names := make([]string, n)
	for i := range names {
		names[i] = strconv.Itoa(i)
	}
	return strings.Join(names, " ")
}

const (
	numbered = `'aria-setsize=40 aria-posinset=' + (i + 1)`
	endless  = `<style>li{height:400px}</style><p id=end>end</p><script>let n = 0;
	new IntersectionObserver(([e]) => e.isIntersecting && n < 9 && fetch('/data').then(() => add(n++, n++, n++))).observe(end)</script>`
)

type pages = map[string]string

func TestWholeListsAreRead(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		pages      pages
		spec, want string
	}{
		"hidden rows are left out": {pages{"/": `<ul><li>a<li hidden>x<li style="text-transform:uppercase">b<span hidden>x</span></ul>`}, "", "a b"},
		"beside idle frames":       {pages{"/": `<li>a</li><iframe sandbox srcdoc=x></iframe><iframe src=/ad></iframe><iframe></iframe>`}, ", ignore: /ad", "a"},
		"marked empty":             {pages{"/": `<p>Nothing  here</p>`}, "", ""},
		"fetched":                  {pages{"/": script(`fetch('/data').then(r => r.json()).then(d => add(...d))`), "/data": `["a","b"]`}, "", "a b"},
		"added by timers":          {pages{"/": script(`add('a'); setTimeout(() => setTimeout(() => add('b'), 200), 200)`)}, "", "a b"},
		"added by an interval":     {pages{"/": script(`let n = 0; setInterval(() => n < 4 && add(n++), 100)`)}, "", "0 1 2 3"},
		"beside a clock":           {pages{"/": script(`add('a'); (function tick() { document.title = Date.now(); setTimeout(tick, 50) })()`)}, "", "a"},
		"after a retry": {pages{"/": script(`const stop = new AbortController(); fetch('/data', {signal: stop.signal}).catch(() => fetch('/data')).then(r => r.json()).then(d => add(...d)); stop.abort()`),
			"/data": `["a"]`}, "", "a"},
		"redirected by a script": {pages{"/": script(`add('x'); location = '/2'`), "/2": `<li>a</li>`}, "", "a"},
		"paged":                  {pages{"/": `<li>a</li><a href=/2>Next</a><a href=/2>Next</a>`, "/2": `<li>b</li><button disabled>Next</button>`}, ", next: {text: Next}", "a b"},
		"load more":              {pages{"/": script(`add('a')`) + `<button onclick="add('a'); list.children.length > 2 && this.remove()">Load more</button>`}, ", more: {role: button, name: Load more}", "a a a"},
		"endless scrolling":      {pages{"/": frame + endless, "/data": "[]"}, ", scroll: true", numbers(9)},
		"virtual":                {pages{"/": virtual(`''`)}, ", scroll: true", numbers(40)},
		"virtual, numbered":      {pages{"/": virtual(numbered)}, ", scroll: true", numbers(40)},
		"with its total":         {pages{"/": `<b>1–2 of 2</b><li>a<li>b</li><script>oops()</script>`}, ", total: {css: b}", "a b"},
		"ignoring a tracker":     {pages{"/": script(`add('a'); fetch('/track', {method: 'POST'}).catch(() => {})`)}, ", ignore: /track", "a"},
		"by an allowed POST":     {pages{"/": script(`fetch('/query', {method: 'POST'}).then(r => r.json()).then(d => add(...d))`), "/query": `["a"]`}, ", allow_post: /query", "a"},
		"after steps": {pages{"/": `<form action=/s><label>Order <input name=o></label><select name=k aria-label=Kind><option>A<option value=b>Bee</select></form>`,
			"/s?o=7&k=b": frame + `<div role=tab onclick="add('a')"><img alt=Current></div><input onkeydown="add(event.key)">`},
			`, steps: [{fill: {label: Order}, value: "7"}, {select: {role: combobox, name: Kind}, value: Bee}, {submit: {label: Order}}, {click: {role: tab, name: Current}}, {press: {role: textbox}, value: Enter}, {wait: {text: a}}]`, "a Enter"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			read(t, shared, newSite(t, c.pages).URL, plainList+c.spec).wantRows(t, c.want)
		})
	}
}

func TestNestedFramesArePaged(t *testing.T) {
	t.Parallel()
	other := newSite(t, pages{"/": `<li>a</li><a href=/2>Next</a>`, "/2": script(`setTimeout(() => add('b'), 50)`)})
	origin := strings.Replace(other.URL, "127.0.0.1", "localhost", 1)
	s := newSite(t, pages{"/": `<li>x</li><iframe id=a src=/inner></iframe>`, "/inner": `<iframe id=b src=` + origin + `></iframe>`})
	spec := `items: {css: li, frame: ["#a", "#b"]}, fields: {name: {}}, next: {role: link, name: Next}`
	read(t, shared, s.URL, spec+`, origins: "`+origin+`"`).wantRows(t, "a b")
	read(t, shared, s.URL, spec).wantUnresolved(t, readback.ReasonRedirected, origin)
}

func TestDoubtfulListsAreUnresolved(t *testing.T) {
	t.Parallel()
	const nothing = `<p>Nothing here</p>`
	for name, c := range map[string]struct {
		pages       pages
		spec, words string
		reason      readback.Reason
	}{
		"failed data":        {pages{"/": script(`fetch('/data')`) + nothing, "/data": "500 oops"}, "", "/data", readback.ReasonBadStatus},
		"refused data":       {pages{"/": script(`fetch('/data')`) + nothing, "/data": "401 who"}, "", "readback login", readback.ReasonAuth},
		"data is not JSON":   {pages{"/": script(`fetch('/data').then(r => r.json()).catch(() => {})`) + nothing, "/data": "<p>"}, "", "JSON", readback.ReasonWrongType},
		"blocked data":       {pages{"/": script(`fetch('/data', {method: 'POST'}).catch(() => {})`) + nothing}, "", "allow_post", ""},
		"missing page":       {pages{"/": "404 " + nothing}, "", "if the page is private, sign in with `readback login", readback.ReasonBadStatus},
		"sign-in form":       {pages{"/": `<input type=password>`}, "", "sign-in form", readback.ReasonAuth},
		"sign-in address":    {pages{"/": "-> /login", "/login": `<li>a`}, "", "/login", readback.ReasonAuth},
		"spinner":            {pages{"/": `<ul aria-busy=true><li>a</ul>`}, "", "aria-busy", ""},
		"renamed rows":       {pages{"/": `<p>a</p>`}, "", "neither rows", ""},
		"half drawn":         {pages{"/": script(`add('a'); oops(); add('b')`)}, "", "oops", ""},
		"unfollowed pager":   {pages{"/": `<li>a</li><a href=/2>Next ›</a>`}, "", "does not follow", ""},
		"short of its total": {pages{"/": `<b>3 rows</b><li>a`}, ", total: {css: b}", "has 3 rows", ""},
		"virtual":            {pages{"/": virtual(`''`)}, "", "scroll: true", ""},
		"endless scrolling":  {pages{"/": frame + endless, "/data": "[]"}, "", "scroll: true", ""},
		"short of setsize":   {pages{"/": `<li aria-setsize=5>a`}, "", "has 5 rows", ""},
		"ambiguous next":     {pages{"/": `<li>a</li><a href=/2>Next</a><a href=/3>Next</a>`}, ", next: {text: Next}", "ambiguous", ""},
		"missing page field": {pages{"/": `<li>a`}, ", page: {who: {css: .me}}", "who", ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			o := read(t, shared, newSite(t, c.pages).URL, plainList+c.spec)
			o.wantUnresolved(t, cmp.Or(c.reason, readback.ReasonIncomplete), c.words)
			if len(o.Attachments) != 2 {
				t.Errorf("%d attachments, want a screenshot and a snapshot", len(o.Attachments))
			}
		})
	}
}

func TestAttachmentsShowThePage(t *testing.T) {
	t.Parallel()
	o := read(t, shared, newSite(t, pages{"/": `<ul aria-label=Refunds><li>a</ul>`}).URL, plainList)
	if len(o.Attachments) != 2 || !bytes.HasPrefix(o.Attachments[0].Data, []byte("\xff\xd8")) ||
		!strings.Contains(string(o.Attachments[1].Data), "- list \"Refunds\"\n  - listitem\n    - text: \"a\"") {
		t.Errorf("attachments are %.200q", o.Attachments)
	}
}

func TestStitchIsExactOrRefuses(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		distinct := rapid.Bool().Draw(t, "distinct")
		var rows []row
		for i, letter := range rapid.SliceOfN(rapid.IntRange(0, 2), 2, 30).Draw(t, "rows") {
			if distinct {
				letter = i
			}
			rows = append(rows, row{new(fmt.Sprint(letter))})
		}
		var s stitch
		size := rapid.IntRange(2, len(rows)).Draw(t, "size")
		for first := 0; ; first = min(first+rapid.IntRange(1, size-1).Draw(t, "step"), len(rows)-size) {
			if err := s.add(&list{Rows: rows[first : first+size], Top: first}); err != nil && distinct {
				t.Fatal(err)
			} else if err != nil {
				return
			}
			if first+size == len(rows) {
				break
			}
		}
		if !sameRows(s.rows, rows) {
			t.Fatalf("joined %d rows of %d", len(s.rows), len(rows))
		}
	})
}
