package launch

import (
	"bytes"
	"cmp"
	"context"
	"crypto/x509"
	"encoding/pem"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/readback/readback/client"
)

// A passage is a child's way to the server. An exporter that distrusts the server drops its
// spans in silence, and a forbidden effect with them, so the child is never left to its own trust.
type passage struct {
	url string
	// authority is a file for the child's exporter, if url is https.
	authority string
	close     func()
}

// openPassage sends the child straight to a server that the system trusts, with the root that did it, as Python and Node.js
// have lists of their own. They accept no trust but a root's for the URL's host, so any other server is reached through this process.
func openPassage(ctx context.Context, remote client.API, folder string) (passage, error) {
	direct := passage{url: strings.TrimRight(remote.URL, "/"), close: func() {}}
	server, err := url.Parse(direct.url)
	if err != nil || server.Scheme != "https" {
		return direct, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, direct.url+"/readyz", nil)
	if err != nil {
		return direct, err
	}
	response, err := remote.Transport().RoundTrip(request)
	if err != nil {
		return direct, err
	}
	defer response.Body.Close()
	root := systemRoot(response.TLS.PeerCertificates, server.Hostname())
	if root == nil {
		return relay(ctx, server, remote.Transport())
	}
	direct.authority = filepath.Join(folder, "authority.pem")
	return direct, os.WriteFile(direct.authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Raw}), 0o600)
}

// systemRoot gives the system's self-signed authority that vouches for a chain as the host's, or nil.
func systemRoot(shown []*x509.Certificate, host string) *x509.Certificate {
	options := x509.VerifyOptions{DNSName: host, Intermediates: x509.NewCertPool()}
	for _, cert := range shown[1:] {
		options.Intermediates.AddCert(cert)
	}
	chains, _ := shown[0].Verify(options) // a failure gives none
	for _, chain := range chains {
		if root := chain[len(chain)-1]; bytes.Equal(root.RawIssuer, root.RawSubject) {
			return root
		}
	}
	return nil
}

// relay passes plain HTTP on loopback to the server. It adds no token, so it gives nobody any access.
func relay(ctx context.Context, server *url.URL, transport http.RoundTripper) (passage, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return passage{}, err
	}
	proxy := &http.Server{ReadHeaderTimeout: time.Minute, Handler: &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(server) }, Transport: transport, ErrorLog: log.New(os.Stderr, "readback: ", 0),
	}}
	go func() { _ = proxy.Serve(listener) }() // ends with close
	return passage{url: "http://" + listener.Addr().String(), close: func() { _ = proxy.Close() }}, nil
}

// variables point the child's traces, and nothing else, at the passage.
func (p passage) variables() []string {
	variables := []string{"READBACK_URL=" + p.url, "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=" + p.url + "/v1/traces"}
	if p.authority != "" {
		variables = append(variables, "READBACK_TLS_CA="+p.authority, "OTEL_EXPORTER_OTLP_TRACES_CERTIFICATE="+p.authority)
	}
	// Unlike Go, Python would ask a proxy for loopback too.
	exempt := cmp.Or(os.Getenv("no_proxy"), os.Getenv("NO_PROXY"))
	proxy := cmp.Or(os.Getenv("http_proxy"), os.Getenv("HTTP_PROXY"), os.Getenv("all_proxy"), os.Getenv("ALL_PROXY"))
	if proxy != "" && exempt != "*" && strings.HasPrefix(p.url, "http://127.0.0.1:") {
		exempt = strings.TrimPrefix(exempt+",127.0.0.1", ",")
		variables = append(variables, "no_proxy="+exempt, "NO_PROXY="+exempt)
	}
	return variables
}
