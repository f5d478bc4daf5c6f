package server

import (
	"cmp"

	"github.com/readback/readback/dashboards"
)

func (s *Server) openDashboard() (err error) {
	s.Dashboard, err = dashboards.New(s.ctx, dashboards.Config{
		Service: s.Service, NATS: s.nats, Replicas: s.config.Replicas, URL: cmp.Or(s.config.PublicURL, s.URL), OIDC: s.config.OIDC,
	})
	return err
}
