package server

import (
	"cmp"

	"github.com/readback/readback/dashboards"
)

func (s *Server) openDashboard() (err error) {
	public, reached := cmp.Or(s.config.PublicURL, s.URL), s.URL
	if s.config.NoVerifiers {
		reached = public
	}
	s.Dashboard, err = dashboards.New(s.ctx, dashboards.Config{
		Service: s.Service, NATS: s.nats, Replicas: s.config.Replicas, URL: public, SecureURL: reached, OIDC: s.config.OIDC,
	})
	return err
}
