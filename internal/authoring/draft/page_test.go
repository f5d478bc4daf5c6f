package draft_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/readback/readback/internal/authoring/draft"
	"github.com/readback/readback/internal/testkit/must"
)

func TestPages(t *testing.T) {
	must.BeLong(t)
	t.Parallel()
	const layout = `<!doctype html><html><head><meta charset=utf-8><title>Shop</title></head><body>
		<nav><ul><li><a href=/a>Home</a><li><a href=/b>Orders</a><li><a href=/c>Help</a><li><a href=/d>Blog</a></ul></nav><main>%s</main></body></html>`
	repeat := func(format string, from, to int) (text string) {
		for i := from; i < to; i++ {
			text += fmt.Sprintf(format, i+1, []string{"odd", "even"}[i%2])
		}
		return text
	}
	const card = `<div class="card %[2]s" data-id=%[1]d><h3 class=title>Pen %[1]d</h3><span class="price tw-mt">$%[1]d.00</span></div>`
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var main string
		switch page, _ := strconv.Atoi(r.URL.Query().Get("page")); r.URL.Path {
		case "/orders":
			main = `<p class=count>7 orders</p><table id=orders><thead><tr><th>ID<th>Order status<th></thead><tbody>` +
				repeat(`<tr class=%[2]s><td>A-%[1]d<td>paid<td>`, 3*page, min(3*page+3, 7)) + `</table>`
			if page < 2 {
				main += fmt.Sprintf(`<a href="?page=%d">Next</a>`, page+1)
			}
		case "/products":
			main = `<div id=shelf></div><script>shelf.innerHTML = ` + strconv.Quote(repeat(card, 0, 3)) + `</script><p>3 products</p><a href=/orders>Next »</a>`
		case "/private":
			main = `<form><input type=password></form>`
		}
		fmt.Fprintf(w, layout, main)
	}))
	defer server.Close()

	d, err := drafted(t, draft.Request{URL: server.URL + "/orders"})
	must.OK(t, err)
	for _, line := range []string{"Read 7 rows on 3 pages", "'#orders > tbody > tr'", "order_status: {css: 'td:nth-child(2)'}", "next: {role: link, name: Next}", "p.count", "key: item.id"} {
		if !strings.Contains(d.Text(), line) || d.Doubt != "" {
			t.Fatalf("want %s in\n%s", line, d.Text())
		}
	}

	// Its count may be the page's own, and its Next is another list's.
	d, err = drafted(t, draft.Request{URL: server.URL + "/products"})
	must.OK(t, err)
	if !strings.Contains(d.YAML, "price: {css: .price}") || d.Doubt == "" || strings.Contains(d.YAML, "unpaged") || strings.Contains(d.YAML, "total") || strings.Contains(d.YAML, "next") {
		t.Error(d.Text())
	}
	if _, err := drafted(t, draft.Request{URL: server.URL + "/private"}); err == nil || !strings.Contains(err.Error(), "--login") {
		t.Errorf("a sign-in screen: %v", err)
	}
}
