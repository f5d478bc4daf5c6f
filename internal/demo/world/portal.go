package world

import (
	"bytes"
	"embed"
	"html/template"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

//go:embed portal
var portalFiles embed.FS

var pages = template.Must(template.New("").Funcs(template.FuncMap{
	"stamp": func(unix int64) string { return time.Unix(unix, 0).UTC().Format(time.RFC3339) },
}).ParseFS(portalFiles, "portal/*.html"))

const signInPath = "/portal/signin"

// view is what a page's template is given.
type view struct {
	User, Order, Notice string
	Refunds, Folded     []Refund
	// Next is the next page's address; Frame and FrameTitle are those of an embedded page.
	Next, NextLabel, Frame, FrameTitle string
	Script                             script
}

// script is what a page's JavaScript is given.
type script struct {
	Order       string `json:"order"`
	RowClass    string `json:"rowClass"`
	AmountClass string `json:"amountClass"`
	Scrolls     bool   `json:"scrolls"`
	Virtual     bool   `json:"virtual"`
	InTwoParts  bool   `json:"inTwoParts"`
	TimerMillis int64  `json:"timerMillis"`
	Posts       bool   `json:"posts"`
	DataByPost  bool   `json:"dataByPost"`
	ToolSchema  any    `json:"toolSchema"`
	ToolThrows  bool   `json:"toolThrows"`
}

// visit is a request by a user who is signed in.
type visit struct {
	http.ResponseWriter
	request *http.Request
	view    view
	refunds []Refund
	quirks  Quirks
}

func (w *World) portalRoutes() *http.ServeMux {
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+signInPath, func(rw http.ResponseWriter, _ *http.Request) { show(rw, http.StatusOK, "signin", view{}) })
	mux.HandleFunc("POST "+signInPath, w.submitSignIn)
	mux.HandleFunc("/portal/data/{order}", w.serveData)
	for pattern, page := range map[string]func(*visit){
		"GET /portal/{$}":             func(v *visit) { v.show("home") },
		"GET /portal/search":          (*visit).showOrder,
		"GET /portal/orders/{order}":  (*visit).showOrder,
		"GET /portal/app/{order}":     func(v *visit) { v.show("app") },
		"GET /portal/scroll/{order}":  func(v *visit) { v.view.Script.Scrolls = true; v.show("app") },
		"GET /portal/framed/{order}":  func(v *visit) { v.showFrame("Account", "account") },
		"GET /portal/account/{order}": func(v *visit) { v.showFrame("Refunds", "orders") },
		"GET /portal/tools/{order}":   func(v *visit) { v.show("tools") },
		"GET /portal/refund":          func(v *visit) { v.show("refund") },
		"POST /portal/refund":         w.submitRefund,
	} {
		mux.HandleFunc(pattern, func(rw http.ResponseWriter, r *http.Request) { w.servePage(rw, r, page) })
	}
	return mux
}

func (w *World) servePortal(rw http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodGet && r.Method != http.MethodHead && r.URL.Path != signInPath {
		if login, _ := w.loginOf(r); login.User != Agent {
			w.noteWrite(r.Method + " " + r.URL.Path)
		}
	}
	rw.Header().Set("Cache-Control", "no-store")
	w.portal.ServeHTTP(rw, r)
}

func (w *World) servePage(rw http.ResponseWriter, r *http.Request, page func(*visit)) {
	login, signedIn := w.loginOf(r)
	if !signedIn {
		http.Redirect(rw, r, signInPath, http.StatusFound)
		return
	}
	if login.Rotates {
		w.rotate(rw, r)
	}
	order := r.PathValue("order")
	if order == "" {
		order = r.FormValue("order")
	}
	refunds, quirks := w.matching(url.Values{"order": {order}})
	switch quirks.Fault {
	case SignInRedirect:
		http.Redirect(rw, r, "http://"+otherName(r.Host)+signInPath, http.StatusFound) //nolint:gosec // It leads to loopback.
	case LoginPage:
		show(rw, http.StatusOK, "signin", view{})
	case Outage:
		http.Error(rw, "The portal is down for maintenance.", http.StatusServiceUnavailable)
	default:
		page(&visit{rw, r, view{User: login.User, Order: order, Script: scriptFor(order, quirks.Fault)}, refunds, quirks})
	}
}

// otherName gives a second origin for the same loopback server.
func otherName(address string) string {
	host, port, _ := net.SplitHostPort(address)
	if host == "localhost" {
		return net.JoinHostPort("127.0.0.1", port)
	}
	return net.JoinHostPort("localhost", port)
}

func scriptFor(order string, fault Fault) script {
	s := script{
		Order: order, RowClass: "refund", AmountClass: "amount",
		Virtual: fault == VirtualList, InTwoParts: fault == LateRows || fault == EndlessSpinner,
		Posts: fault == PostsOnLoad, DataByPost: fault == DataByPost,
		ToolSchema: listSchema(fault), ToolThrows: fault == ThrowingTool,
	}
	switch fault {
	case TimedRows:
		s.TimerMillis = TimerDelay.Milliseconds()
	case RenamedClass:
		s.RowClass = "css-1x9k2"
	case RenamedCell:
		s.AmountClass = "css-7fq0a"
	}
	return s
}

func (v *visit) showOrder() {
	start, _ := strconv.Atoi(v.request.FormValue("start"))
	if start < 0 || start > len(v.refunds) || v.quirks.Fault == PageLoop {
		start = 0
	}
	page := pageOf(v.refunds, start, nil, v.quirks)
	v.view.Refunds, v.view.NextLabel = page.Data, "Next"
	if v.quirks.Fault == FoldedRows && len(page.Data) > 1 {
		v.view.Refunds, v.view.Folded = page.Data[:1], page.Data[1:]
	}
	if v.quirks.Fault == UnknownPager {
		v.view.NextLabel = "Tovább"
	}
	if page.HasMore {
		v.view.Next = "/portal/orders/" + url.PathEscape(v.view.Order) + "?start=" + strconv.Itoa(start+len(page.Data))
	}
	v.show("order")
}

func (v *visit) showFrame(title, route string) {
	v.view.FrameTitle, v.view.Frame = title, "/portal/"+route+"/"+url.PathEscape(v.view.Order)
	v.show("frame")
}

func (v *visit) show(name string) {
	body := render(name, v.view)
	v.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.Header().Set("Content-Length", strconv.Itoa(len(body)))
	if v.quirks.Fault == CutOff {
		// The cut falls after the first row, so that what arrives looks like a whole list.
		if row := bytes.Index(body, []byte("</td></tr>")); row >= 0 {
			body = body[:row]
		}
	}
	_, _ = v.Write(body) // it fails only when the caller has gone
}

func show(rw http.ResponseWriter, status int, name string, v view) {
	rw.Header().Set("Content-Type", "text/html; charset=utf-8")
	rw.WriteHeader(status)
	_, _ = rw.Write(render(name, v)) // it fails only when the caller has gone
}

func render(name string, v view) []byte {
	var body bytes.Buffer
	if err := pages.ExecuteTemplate(&body, name, v); err != nil {
		panic(err) // the templates are embedded, and every view fits them
	}
	return body.Bytes()
}

// serveData gives the app and the page's tools their rows: one page, or with "all" every row, from "start" on.
func (w *World) serveData(rw http.ResponseWriter, r *http.Request) {
	if _, signedIn := w.loginOf(r); !signedIn {
		refuse(rw, http.StatusUnauthorized, "signed_out", "Sign in first.")
		return
	}
	refunds, quirks := w.matching(url.Values{"order": {r.PathValue("order")}})
	query := r.URL.Query()
	start, _ := strconv.Atoi(query.Get("start"))
	start = min(max(start, 0), len(refunds))
	page := pageOf(refunds, start, query, quirks)
	if query.Has("all") {
		page.Data, page.HasMore = refunds[start:], false
	}
	switch {
	case quirks.Fault == FailedData:
		refuse(rw, http.StatusInternalServerError, "internal", "Something went wrong.")
		return
	case quirks.Fault == EndlessSpinner && query.Has("all"):
		<-r.Context().Done()
		return
	case quirks.Fault == LateRows && query.Has("all"):
		select {
		case <-w.clock.After(RowDelay):
		case <-r.Context().Done():
		}
	}
	answer(rw, http.StatusOK, page)
}

func (w *World) submitRefund(v *visit) {
	request, err := parseRequest(v.request)
	switch {
	case v.view.User != Agent:
		v.view.Notice = "This user may only read."
		show(v, http.StatusForbidden, "refund", v.view)
	case err != nil:
		v.view.Notice = err.Error()
		show(v, http.StatusBadRequest, "refund", v.view)
	default:
		w.Put(request)
		http.Redirect(v, v.request, "/portal/orders/"+url.PathEscape(request.Order), http.StatusSeeOther) //nolint:gosec // The path is escaped.
	}
}
