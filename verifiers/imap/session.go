package imap

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"net/netip"
	"net/url"

	"github.com/emersion/go-imap/v2/imapclient"

	"github.com/readback/readback"
	"github.com/readback/readback/verifiers/reading"
)

// run signs in, and reads the messages.
func (q query) run(ctx context.Context, meter *reading.Meter) ([]message, error) {
	port := map[string]string{"imaps": "993", "imap": "143"}[q.server.Scheme]
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(q.server.Hostname(), cmp.Or(q.server.Port(), port)))
	if err != nil {
		return nil, err
	}
	defer func() { _ = conn.Close() }()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	client, err := secure(bounded{conn, io.LimitReader(conn, 2*reading.MaxSourceBytes)}, q.server, nil)
	if err != nil {
		return nil, err
	}
	defer func() { _ = client.Close() }()
	if err := client.Login(q.user, q.password).Wait(); err != nil {
		return nil, explain(err, readback.ReasonAuth, "check the user and the password")
	}
	messages, err := q.read(client, meter)
	if err == nil {
		client.Logout() // Its answer changes nothing.
	}
	return messages, err
}

// bounded ends a connection to a server that sends without end.
type bounded struct {
	net.Conn
	rest io.Reader
}

func (b bounded) Read(into []byte) (int, error) { return b.rest.Read(into) }

// secure gives a client to which a password may be sent: over verified TLS, or within this machine. Nil roots are the system's.
func secure(conn net.Conn, server *url.URL, roots *x509.CertPool) (client *imapclient.Client, err error) {
	config := &tls.Config{ServerName: server.Hostname(), RootCAs: roots}
	switch address, _ := netip.ParseAddr(server.Hostname()); {
	case server.Scheme == "imaps":
		encrypted := tls.Client(conn, config)
		if err := encrypted.Handshake(); err != nil { //nolint:noctx // The caller closes conn when its context ends.
			return nil, err
		}
		return imapclient.New(encrypted, nil), nil
	case address.IsLoopback() || server.Hostname() == "localhost":
		return imapclient.New(conn, nil), nil
	}
	if client, err = imapclient.NewStartTLS(conn, &imapclient.Options{TLSConfig: config}); err != nil {
		return nil, reading.Unresolvedf(readback.ReasonUnreachable, "STARTTLS failed, so the password was not sent; try imaps://. It said: %v", err)
	}
	return client, nil
}
