package certs

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"
)

// DialNATS connects to one of the URLs, which have commas between. If any is tls://, or there is a client certificate,
// every node must speak TLS. The certificate is read again at each handshake, so that it can be renewed.
func (c Client) DialNATS(urls string, options ...nats.Option) (*nats.Conn, error) {
	config, err := c.natsTLS()
	if err != nil {
		return nil, err
	}
	nodes := strings.Split(urls, ",")
	secure := config.GetClientCertificate != nil || slices.ContainsFunc(nodes, func(node string) bool {
		scheme, _, _ := strings.Cut(strings.ToLower(strings.TrimSpace(node)), "://")
		return scheme == "tls" || scheme == "wss"
	})
	if secure {
		options = append(slices.Clip(options), nats.Secure(config))
	}
	nc, err := nats.Connect(urls, options...)
	// The client reports only the node that it tried last. One that is down must not hide another's refusal.
	for i := 0; len(nodes) > 1 && i < len(nodes) && isDown(err); i++ {
		alone, refusal := nats.Connect(nodes[i], options...)
		if alone.Close(); refusal != nil {
			err = refusal
		}
	}
	if _, unknown := errors.AsType[x509.UnknownAuthorityError](err); unknown && !secure {
		return nil, fmt.Errorf("%w; this NATS speaks TLS, so write tls:// for nats://, and name a private authority with --tls-ca", err)
	}
	if errors.Is(err, nats.ErrSecureConnWanted) {
		return nil, fmt.Errorf("%w: tls:// and --nats-cert ask for TLS, and this NATS does not offer it", nats.ErrSecureConnWanted)
	}
	return nc, Explain(err)
}

func isDown(err error) bool {
	failed, ok := errors.AsType[*net.OpError](err)
	return ok && failed.Op == "dial" || errors.Is(err, nats.ErrNoServers)
}

func (c Client) natsTLS() (*tls.Config, error) {
	roots, err := c.roots()
	config := &tls.Config{RootCAs: roots}
	if err == nil && c.NATSCert+c.NATSKey != "" {
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			return loadPair("--nats", c.NATSCert, c.NATSKey)
		}
		_, err = config.GetClientCertificate(nil)
	}
	return config, err
}
