// Package certs turns certificate files into TLS settings. Nothing in it can turn verification off.
package certs

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"

	"github.com/ClickHouse/clickhouse-go/v2"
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

// Check refuses a CA file that cannot be used, whether or not a link will need it.
func (c Client) Check() error {
	_, err := c.roots()
	return err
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

// Explain adds the remedy to the error of a certificate that no known authority has signed, once.
func Explain(err error) error {
	const remedy = "if a private authority signed it, name that with --tls-ca"
	if _, unknown := errors.AsType[x509.UnknownAuthorityError](err); unknown && !strings.Contains(err.Error(), remedy) {
		return fmt.Errorf("%w; %s", err, remedy)
	}
	return err
}
