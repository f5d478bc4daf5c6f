package snapshot

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"mime"
	"net"
	"net/http"
	"time"
)

// Remote is a repository that is served by git's smart HTTP protocol. Git reaches it only through Ask, so
// git never sees its address or credentials, follows no redirect, and can only read.
type Remote struct {
	// Name tells it from other remotes, and has no secret in it.
	Name string
	// Ask sends a request, and gives an answer whose status is 200.
	Ask func(context.Context, Question) (*http.Response, error)
}

// Question is one request of git's.
type Question struct {
	// Path and Query go after the repository's address.
	Method, Path, Query string
	Header              http.Header
	Body                []byte
}

// relay serves the remote on loopback, under a name that nobody else knows, while work runs.
// If asking the remote failed, that is the error, and not what git made of it.
func (r Remote) relay(ctx context.Context, work func(url string) error) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	failed := make(chan error, 1)
	base, mux := "/"+rand.Text(), http.NewServeMux()
	route := func(q Question, mediaType string) {
		mux.HandleFunc(q.Method+" "+base+q.Path, func(w http.ResponseWriter, request *http.Request) {
			if err := r.pass(w, request, q, mediaType); err != nil {
				select {
				case failed <- err:
				default:
				}
				panic(http.ErrAbortHandler)
			}
		})
	}
	route(Question{Method: http.MethodGet, Path: "/info/refs", Query: "service=git-upload-pack"}, "application/x-git-upload-pack-advertisement")
	route(Question{Method: http.MethodPost, Path: "/git-upload-pack"}, "application/x-git-upload-pack-result")
	server := &http.Server{Handler: mux, ReadHeaderTimeout: time.Minute, BaseContext: func(net.Listener) context.Context { return ctx }}
	go func() { _ = server.Serve(listener) }()
	defer func() { _ = server.Close() }()

	err = work("http://" + listener.Addr().String() + base)
	select {
	case cause := <-failed:
		return cause
	default:
		return err
	}
}

func (r Remote) pass(w http.ResponseWriter, request *http.Request, q Question, mediaType string) (err error) {
	q.Header = http.Header{}
	for _, name := range []string{"Accept", "Content-Type", "Content-Encoding", "Git-Protocol", "User-Agent"} {
		if value := request.Header.Get(name); value != "" {
			q.Header.Set(name, value)
		}
	}
	if q.Body, err = io.ReadAll(request.Body); err != nil {
		return err
	}
	answer, err := r.Ask(request.Context(), q)
	if err != nil {
		return err
	}
	defer func() { _ = answer.Body.Close() }()
	if got, _, _ := mime.ParseMediaType(answer.Header.Get("Content-Type")); got != mediaType {
		return fmt.Errorf("the address answers with %s: %w", cmp.Or(got, "no media type"), ErrNotGit)
	}
	w.Header().Set("Content-Type", mediaType)
	// Git may hang up as soon as it has what it needs, which is no fault of the remote's.
	if _, err = io.Copy(w, answer.Body); request.Context().Err() != nil {
		return nil
	}
	return err
}
