// Package cluster builds Readback's scaled-out topology on loopback: NATS nodes as processes, certificates from a
// private authority, and ClickHouse behind TLS. The test binary's TestMain must call child.RunIfChild first.
package cluster

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/readback/readback/internal/testkit/must"
)

// Pair is the files of a certificate and its key.
type Pair struct{ Cert, Key string }

// Authority is a private CA, whose certificate is in the file Cert.
type Authority struct {
	Pair
}

// NewAuthority makes a CA that nothing trusts yet.
func NewAuthority(tb testing.TB) Authority {
	tb.Helper()
	return Authority{sign(tb, &x509.Certificate{
		Subject: pkix.Name{CommonName: rand.Text()}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}, nil)}
}

// Issue makes a certificate, good for a server and for a client, with these names and addresses.
func (a Authority) Issue(tb testing.TB, hosts ...string) Pair {
	tb.Helper()
	template := &x509.Certificate{KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth}}
	template.Subject.CommonName = rand.Text()
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	return sign(tb, template, new(a.load(tb)))
}

func (p Pair) load(tb testing.TB) tls.Certificate {
	tb.Helper()
	pair, err := tls.LoadX509KeyPair(p.Cert, p.Key)
	must.OK(tb, err)
	return pair
}

// sign has a certificate with no parent sign itself.
func sign(tb testing.TB, template *x509.Certificate, parent *tls.Certificate) Pair {
	tb.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must.OK(tb, err)
	if parent == nil {
		parent = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	cert, err := x509.CreateCertificate(rand.Reader, template, parent.Leaf, key.Public(), parent.PrivateKey)
	must.OK(tb, err)
	secret, err := x509.MarshalPKCS8PrivateKey(key)
	must.OK(tb, err)
	dir := tb.TempDir()
	p := Pair{filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem")}
	must.OK(tb, os.WriteFile(p.Cert, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), 0o600))
	must.OK(tb, os.WriteFile(p.Key, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: secret}), 0o600))
	return p
}
