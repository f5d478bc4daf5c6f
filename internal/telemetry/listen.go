package telemetry

import (
	"context"
	"crypto/subtle"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"
)

// Listen answers GET /metrics on an address of its own until stop is called, for a process that cannot check
// Readback's tokens. A scrape must bear the secret, which may be empty only on loopback.
func (r *Recorder) Listen(ctx context.Context, address, secret string) (url string, stop func(), err error) {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return "", nil, fmt.Errorf("--metrics-listen: %w", err)
	}
	if secret = strings.TrimSpace(secret); secret == "" && !resolved.IP.IsLoopback() {
		return "", nil, errors.New("other machines can reach --metrics-listen, so it needs --metrics-token, a secret of your choice")
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", resolved.String())
	if err != nil {
		return "", nil, fmt.Errorf("--metrics-listen: %w", err)
	}
	scrape, routes := r.Handler(), http.NewServeMux()
	routes.HandleFunc("GET /metrics", func(w http.ResponseWriter, request *http.Request) {
		if secret != "" && subtle.ConstantTimeCompare([]byte(request.Header.Get("Authorization")), []byte("Bearer "+secret)) != 1 {
			w.Header().Set("WWW-Authenticate", "Bearer")
			http.Error(w, "send the value of --metrics-token, as the header Authorization: Bearer SECRET", http.StatusUnauthorized)
			return
		}
		scrape.ServeHTTP(w, request)
	})
	server := &http.Server{Handler: routes, ReadTimeout: 10 * time.Second, WriteTimeout: time.Minute, IdleTimeout: 2 * time.Minute}
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(listener) }) // Prometheus reports a target that has gone
	return "http://" + listener.Addr().String() + "/metrics", func() {
		_ = server.Close() // a scrape that is cut loses nothing
		serving.Wait()
	}, nil
}
