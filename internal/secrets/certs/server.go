package certs

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
)

// Server is a listener's certificate, which can be renewed while it listens.
type Server struct {
	cert, key string
	current   atomic.Pointer[tls.Certificate]
}

// LoadServer reads a certificate chain and its key.
func LoadServer(cert, key string) (*Server, error) {
	s := &Server{cert: cert, key: key}
	_, err := s.Reload()
	return s, err
}

// Reload reads the files again. After an error, as when only one of them has been replaced yet, the old pair stays.
func (s *Server) Reload() (changed bool, err error) {
	pair, err := loadPair("--tls", s.cert, s.key)
	if err != nil {
		return false, err
	}
	if len(pair.Leaf.DNSNames)+len(pair.Leaf.IPAddresses) == 0 {
		return false, fmt.Errorf("--tls-cert: %s has no subject alternative name, so no client would accept it", s.cert)
	}
	old := s.current.Swap(pair)
	return old == nil || !old.Leaf.Equal(pair.Leaf), nil
}

// Config gives new settings for one listener.
func (s *Server) Config() *tls.Config {
	return &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return s.current.Load(), nil }}
}

// Leaf is the certificate in force, for [Client.Local].
func (s *Server) Leaf() []byte { return s.current.Load().Leaf.Raw }

// Local gives a client for the server on this machine that has this certificate, which seldom names loopback.
// With no CA it trusts only that certificate's holder. With one, it trusts the authorities for that certificate's name.
func (c Client) Local(leaf []byte) (*http.Client, error) {
	cert, err := x509.ParseCertificate(leaf)
	if err != nil {
		return nil, err
	}
	roots, err := c.roots()
	if err != nil {
		return nil, err
	}
	if roots == nil {
		roots = x509.NewCertPool()
		roots.AddCert(cert)
	}
	config := &tls.Config{RootCAs: roots}
	switch {
	case len(cert.DNSNames) > 0:
		config.ServerName = strings.Replace(cert.DNSNames[0], "*", "local", 1)
	case len(cert.IPAddresses) > 0:
		config.ServerName = cert.IPAddresses[0].String()
	}
	return httpClient(config), nil
}

// loadPair names the flags, which are the prefix with -cert and -key, in its errors.
func loadPair(prefix, certFile, keyFile string) (*tls.Certificate, error) {
	if certFile == "" || keyFile == "" {
		return nil, fmt.Errorf("%s-cert and %[1]s-key go together; give both", prefix)
	}
	cert, certErr := os.ReadFile(certFile)
	key, keyErr := os.ReadFile(keyFile)
	err := errors.Join(certErr, keyErr)
	var pair tls.Certificate
	if err == nil {
		pair, err = tls.X509KeyPair(withoutBOM(cert), withoutBOM(key))
	}
	if err != nil {
		return nil, fmt.Errorf("%s-cert and %[1]s-key: %[2]w", prefix, err)
	}
	return &pair, nil
}

// withoutBOM undoes what some editors add, which would hide a file's first block.
func withoutBOM(text []byte) []byte { return bytes.TrimPrefix(text, []byte("\ufeff")) }
