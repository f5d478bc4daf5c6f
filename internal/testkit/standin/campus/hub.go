package campus

import (
	"fmt"
	"html/template"
	"net/http"
	"strconv"
)

const (
	hubCookie  = "hub_session"
	signInPage = `<!doctype html><html><title>Sign in</title><body><form method="post">
<label>Student number <input name="user"></label><label>Password <input type="password" name="password"></label>
<button>Sign in</button></form></body></html>`
)

var tasksPage = template.Must(template.New("tasks").Funcs(template.FuncMap{"stamp": stamp}).Parse(`<!doctype html>
<html><title>Student hub</title><body><h1>Your tasks</h1>
<p class="count">{{.Total}} tasks</p>
{{if not .Total}}<p>Nothing to do</p>{{end}}
<table>
{{range .Tasks}}<tr class="task"><td class="reference">{{.Reference}}</td><td class="title">{{.Title}}</td><td class="status">{{.Status}}</td><td>{{with stamp .Due}}<time datetime="{{.}}">{{.}}</time>{{else}}No date{{end}}</td><td><form method="post" action="/tasks/{{.Reference}}"><button>Do it now</button></form></td></tr>
{{end}}</table>
{{if .More}}<a href="/tasks?page={{.Next}}">Next</a>{{end}}
</body></html>`))

// Hub serves the student's tasks as pages. Without a live session it shows a sign-in form, with status 200.
func (c *Campus) Hub() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /tasks", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		if cookie, err := r.Cookie(hubCookie); err != nil || cookie.Value != c.state.HubSession {
			_, _ = w.Write([]byte(signInPage)) // a recorder cannot fail
			return
		}
		page, _ := strconv.Atoi(r.FormValue("page"))
		page = max(page, 1)
		tasks, more := pageOf(c.state.Tasks, page-1)
		if err := tasksPage.Execute(w, object{"Total": len(c.state.Tasks), "Tasks": tasks, "More": more, "Next": page + 1}); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		}
	})
	return c.serve(mux)
}

// HubLogin is the storage state of a browser that has just signed in to the hub on the given host.
func (c *Campus) HubLogin(host string) []byte {
	c.mu.Lock()
	defer c.mu.Unlock()
	return fmt.Appendf(nil, `{"cookies": [{"name": %q, "value": %q, "domain": %q, "path": "/", "expires": -1, "httpOnly": true}]}`,
		hubCookie, c.state.HubSession, host)
}
