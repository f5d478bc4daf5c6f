package server

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"time"

	"github.com/readback/readback/internal/datadir"
	"github.com/readback/readback/internal/secrets/certs"
)

// reloadEvery is how soon a renewed certificate is taken up.
const reloadEvery = 10 * time.Second

func (s *Server) loadCertificates() (err error) {
	if err := s.config.Trust.Check(); err != nil {
		return err
	}
	if s.config.ClickHouse, err = s.config.Trust.ClickHouse(s.config.ClickHouse); err != nil {
		return err
	}
	if s.config.TLSCert == "" && s.config.TLSKey == "" {
		return nil
	}
	if s.certificate, err = certs.LoadServer(s.config.TLSCert, s.config.TLSKey); err != nil {
		return err
	}
	if err := s.shareCertificate(); err != nil {
		return err
	}
	s.spawn(s.renewCertificate)
	return nil
}

// shareCertificate lets the commands on this machine recognise the server.
func (s *Server) shareCertificate() error {
	return s.Dir.Write(datadir.Certificate, s.certificate.Leaf())
}

func (s *Server) renewCertificate(ctx context.Context) error {
	tick := time.NewTicker(reloadEvery)
	defer tick.Stop()
	for {
		select {
		case <-tick.C:
		case <-ctx.Done():
			return nil
		}
		changed, err := s.certificate.Reload()
		if changed {
			err = s.shareCertificate()
		}
		if err != nil {
			s.config.Log.Warn("renewing the TLS certificate", "cause", err)
		}
	}
}

// listenerTLS is nil without a certificate.
func (s *Server) listenerTLS() *tls.Config {
	if s.certificate == nil {
		return nil
	}
	return s.certificate.Config()
}

// ownTransports let a contract read this server at its own address, as the board's sample does.
// Its certificate seldom names that address, and may be from an authority that the system does not know.
func (s *Server) ownTransports() map[string]http.RoundTripper {
	if s.certificate == nil {
		return nil
	}
	return map[string]http.RoundTripper{s.URL: certificateHolder{s.certificate}}
}

// certificateHolder trusts only whoever holds the certificate as it is now.
type certificateHolder struct{ certificate *certs.Server }

func (h certificateHolder) RoundTrip(request *http.Request) (*http.Response, error) {
	client, err := certs.Client{}.Local(h.certificate.Leaf())
	if err != nil {
		return nil, err
	}
	once := request.Clone(request.Context())
	once.Close = true
	return client.Transport.RoundTrip(once)
}

// httpURL is where the listener is reached from this machine.
func (s *Server) httpURL() string {
	address := *s.listener.Addr().(*net.TCPAddr)
	if s.certificate == nil && !address.IP.IsLoopback() {
		s.config.Log.Warn("tokens cross the network in the clear, unless a TLS proxy stands in front; see --tls-cert", "listen", s.config.Listen)
	}
	if address.IP.IsUnspecified() {
		address.IP = net.IPv4(127, 0, 0, 1)
	}
	if s.certificate != nil {
		return "https://" + address.String()
	}
	return "http://" + address.String()
}

// serveOn speaks only TLS if there is a certificate.
func (s *Server) serveOn(server *http.Server, listener net.Listener) error {
	if server.TLSConfig = s.listenerTLS(); server.TLSConfig == nil {
		return server.Serve(listener)
	}
	server.Protocols.SetHTTP2(true)
	server.Protocols.SetUnencryptedHTTP2(false)
	return server.ServeTLS(listener, "", "")
}
