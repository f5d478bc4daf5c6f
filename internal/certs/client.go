// Package certs turns certificate files into TLS settings. Nothing in it can turn verification off.
package certs

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"os"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/nats-io/nats.go"
)

// Client is the files of a process that connects to others. With none, it trusts the system's authorities.
type Client struct {
	// CA has authorities that are trusted besides the system's.
	CA string
	// NATSCert and NATSKey are shown to a NATS server that asks for a certificate.
	NATSCert, NATSKey string
}

// roots gives nil for the system's alone.
func (c Client) roots() (*x509.CertPool, error) {
	if c.CA == "" {
		return nil, nil //nolint:nilnil // as crypto/tls has it
	}
	text, err := os.ReadFile(c.CA)
	if err != nil {
		return nil, fmt.Errorf("--tls-ca: %w", err)
	}
	pool, err := x509.SystemCertPool()
	if err != nil {
		return nil, err
	}
	if !pool.AppendCertsFromPEM(withoutBOM(text)) {
		return nil, fmt.Errorf("--tls-ca: %s has no certificate in PEM form", c.CA)
	}
	return pool, nil
}

// HTTP gives a client that trusts the CA.
func (c Client) HTTP() (*http.Client, error) {
	roots, err := c.roots()
	if err != nil {
		return nil, err
	}
	return httpClient(&tls.Config{RootCAs: roots}), nil
}

func httpClient(config *tls.Config) *http.Client {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = config
	return &http.Client{Transport: transport}
}

// NATS gives the option for a connection. TLS is used if an address is tls://, if the server demands it,
// or if there is a client certificate, which is read again at each handshake so that it can be renewed.
func (c Client) NATS() (nats.Option, error) {
	roots, err := c.roots()
	if err != nil {
		return nil, err
	}
	config := &tls.Config{RootCAs: roots}
	identified := c.NATSCert != "" || c.NATSKey != ""
	if identified {
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			return loadPair("--nats", c.NATSCert, c.NATSKey)
		}
		if _, err := config.GetClientCertificate(nil); err != nil {
			return nil, err
		}
	}
	return func(o *nats.Options) error {
		// Any TLSConfig makes the client refuse a server without TLS.
		if roots != nil || identified {
			o.TLSConfig, o.Secure = config, o.Secure || identified
		}
		return nil
	}, nil
}

// ClickHouse gives the options with the CA added, if they ask for TLS.
func (c Client) ClickHouse(options *clickhouse.Options) (*clickhouse.Options, error) {
	if options == nil || options.TLS == nil {
		return options, nil
	}
	if options.TLS.InsecureSkipVerify {
		return nil, errors.New("--clickhouse: skip_verify would let anyone pose as ClickHouse; leave it out, and name the authority with --tls-ca")
	}
	roots, err := c.roots()
	if roots == nil {
		return options, err
	}
	trusting := *options
	trusting.TLS = options.TLS.Clone()
	trusting.TLS.RootCAs = roots
	return &trusting, nil
}

// Explain adds the remedy to the error of a certificate that no known authority has signed.
func Explain(err error) error {
	if _, unknown := errors.AsType[x509.UnknownAuthorityError](err); unknown {
		return fmt.Errorf("%w; if a private authority signed it, name that with --tls-ca", err)
	}
	return err
}
