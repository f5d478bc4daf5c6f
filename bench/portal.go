package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"time"

	"github.com/readback/readback/contract"
	"github.com/readback/readback/internal/secrets"
	"github.com/readback/readback/internal/secrets/login"
	"github.com/readback/readback/verifiers"
	"github.com/readback/readback/verifiers/rungs"
)

const (
	portalRows = 20
	portalPage = `<!doctype html><title>Refunds</title><h1>Refunds</h1><table><tbody>%s</tbody></table>%s`
	portalApp  = `<script>fetch('/rows' + location.search).then(r => r.text()).then(rows => document.querySelector('tbody').innerHTML = rows)</script>`

	portalContract = `
name: portal
params: {order: int}
sources:
  refunds:
    unpaged: true
    browser:
      url: %s{?order}
      login: portal
      render: %t
      items: {css: tr.refund}
      fields: {order: {css: .order, as: int}, cents: {css: .cents, as: int}}
checks: [{name: listed, expect: size(refunds) > 0}]`
)

// A portal lists an order's refunds behind a login: at /app drawn by a script, and at /page by the server.
type portal struct {
	*httptest.Server
	verifier *verifiers.Verifier
	cookie   login.Cookie
}

type portalRow struct{ Order, Cents int }

func openPortal(ctx context.Context, s *stage) (*portal, error) {
	p := &portal{cookie: login.Cookie{Name: "session", Value: strconv.FormatUint(s.seed, 36), Domain: "127.0.0.1", Path: "/", Expires: -1, SameSite: "Lax"}}
	logins := secrets.Files(s.dir + "/logins")
	if _, err := login.Save(ctx, logins, "portal", login.State{Cookies: []login.Cookie{p.cookie}}, time.Now()); err != nil {
		return nil, err
	}
	p.Server, p.verifier = httptest.NewServer(p), verifiers.New(verifiers.Config{Vault: logins})
	return p, nil
}

func (p *portal) close() {
	p.verifier.Close()
	p.Close()
}

func (p *portal) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	order, err := strconv.Atoi(r.FormValue("order"))
	if cookie, missing := r.Cookie(p.cookie.Name); err != nil || missing != nil || cookie.Value != p.cookie.Value {
		http.NotFound(w, r)
		return
	}
	var rows strings.Builder
	for i := range portalRows {
		fmt.Fprintf(&rows, `<tr class=refund><td class=order>%d</td><td class=cents>%d</td></tr>`, order, order+i)
	}
	body := rows.String()
	switch r.URL.Path {
	case "/app":
		body = fmt.Sprintf(portalPage, "", portalApp)
	case "/page":
		body = fmt.Sprintf(portalPage, body, "")
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	_, _ = fmt.Fprint(w, body) //nolint:gosec // It holds only numbers, and fails only when the caller has gone.
}

// A check reads one order's rows, and fails unless they are the right ones.
type check = func(ctx context.Context, order int) error

func (p *portal) readback(path string, render bool) (check, error) {
	c, err := rungs.Format.Parse("portal.yaml", fmt.Appendf(nil, portalContract, p.URL+path, render))
	return func(ctx context.Context, order int) error {
		e := p.verifier.Read(ctx, c, contract.Facts{Params: fmt.Appendf(nil, `{"order":%d}`, order)})[0]
		if !e.Resolved {
			return fmt.Errorf("%s: %s", e.Reason, e.Detail)
		}
		return checkRows(e.Value, order)
	}, err
}

func checkRows(text []byte, order int) error {
	var rows []portalRow
	if err := json.Unmarshal(text, &rows); err != nil {
		return err
	}
	if last := portalRows - 1; len(rows) != portalRows || rows[last] != (portalRow{order, order + last}) {
		return fmt.Errorf("order %d was read as %s", order, text)
	}
	return nil
}
