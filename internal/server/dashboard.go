package server

import (
	"cmp"
	"strings"

	"github.com/readback/readback/api/oauth"
	"github.com/readback/readback/dashboards"
	"github.com/readback/readback/internal/service/sessions"
)

func (s *Server) openDashboard() error {
	public, reached := cmp.Or(s.config.PublicURL, s.URL), s.URL
	if s.config.NoVerifiers {
		reached = public
	}
	store, err := sessions.Open(s.ctx, sessions.Config{
		NATS: s.nats, Replicas: s.config.Replicas, URL: strings.TrimSuffix(public, "/"), OIDC: s.config.OIDC,
		Clock: s.Service.Clock, Log: s.Service.Log, Tokens: s.Service.Ledger, Used: s.Service.Activity.Used,
	})
	if err == nil {
		s.API.OAuth = oauth.New(s.Service, s.config.PublicURL, s.URL)
		s.Dashboard = dashboards.New(dashboards.Config{Service: s.Service, Sessions: store, OAuth: s.API.OAuth, SecureURL: reached})
	}
	return err
}
