package server

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"golang.org/x/net/netutil"
)

func TestIdleConnectionsKeepNobodyOut(t *testing.T) {
	const limit = 16
	site := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	open := newConnections(limit)
	site.Listener, site.Config.ConnState = netutil.LimitListener(site.Listener, limit), open.track
	go func() { _ = open.shed(t.Context(), 50*time.Millisecond) }()
	site.Start()
	defer site.Close()
	for i := range limit + 4 {
		keeper := &http.Client{Transport: new(http.Transport), Timeout: 20 * time.Second}
		defer keeper.CloseIdleConnections()
		response, err := keeper.Get(site.URL)
		if err != nil {
			t.Fatalf("connection %d: %v", i, err)
		}
		response.Body.Close()
	}
}
