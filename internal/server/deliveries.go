package server

import (
	"context"
	"fmt"
	"slices"

	"github.com/readback/readback/internal/delivery"
)

const webhookSecretFile = "keys/webhook.secret" //nolint:gosec // a path

// startDeliveries comes before any request is served, so a new destination misses nothing that follows the start.
func (s *Server) startDeliveries() error {
	for _, destination := range s.destinations {
		if slices.Contains(s.Service.Destinations, destination.Name) {
			continue
		}
		if err := s.Service.Ledger.Follow(s.ctx, destination.Name, destination.FromStart); err != nil {
			return fmt.Errorf("starting deliveries to %s: %w", destination.Name, err)
		}
		s.Service.Destinations = append(s.Service.Destinations, destination.Name)
		s.spawn(delivery.Follower{Destination: destination, Ledger: s.Service.Ledger, Store: s.Service.Store, Log: s.config.Log}.Run)
	}
	return nil
}

// checkDestinations runs early, so that a mistyped setting is reported before any download.
func (s *Server) checkDestinations() error {
	s.destinations = slices.Clone(s.config.Destinations)
	if len(s.config.Webhooks) == 0 {
		return nil
	}
	secret, err := s.webhookSecret()
	if err != nil {
		return err
	}
	// The ledger does not exist yet, so its method cannot be taken here.
	keys := func(ctx context.Context, id string) (string, error) { return s.Service.Ledger.PublicKey(ctx, id) }
	for i, address := range s.config.Webhooks {
		endpoint, err := delivery.ParseEndpoint(address)
		if err != nil {
			return fmt.Errorf("--webhook number %d: %w", i+1, err)
		}
		s.destinations = append(s.destinations, delivery.Webhook(endpoint, secret, keys))
	}
	return nil
}

func (s *Server) webhookSecret() (delivery.Secret, error) {
	text, from := s.config.WebhookSecret, "--webhook-secret"
	if text == "" {
		made, err := s.Dir.ReadOrCreate(webhookSecretFile, delivery.NewSecret)
		if err != nil {
			return delivery.Secret{}, err
		}
		text, from = string(made), s.Dir.Path(webhookSecretFile)
	}
	secret, err := delivery.ParseSecret(text)
	if err != nil {
		return secret, fmt.Errorf("%s: %w", from, err)
	}
	return secret, nil
}
