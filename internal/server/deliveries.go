package server

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/readback/readback/internal/datadir"
	"github.com/readback/readback/internal/delivery"
)

// startDeliveries comes before any request is served, so a new destination misses nothing that follows the start.
func (s *Server) startDeliveries() error {
	notifier := delivery.Notifier{Ledger: s.Service.Ledger, PublicURL: cmp.Or(s.config.PublicURL, s.URL)}
	var destinations []delivery.Destination
	for _, channel := range s.channels {
		destinations = append(destinations, notifier.To(channel))
	}
	for _, destination := range append(destinations, s.destinations...) {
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
func (s *Server) checkDestinations() (err error) {
	s.destinations = slices.Clone(s.config.Destinations)
	if s.config.PublicURL != "" {
		if s.config.PublicURL, err = delivery.ParsePublicURL(s.config.PublicURL); err != nil {
			return fmt.Errorf("--public-url: %w", err)
		}
	}
	s.channels, err = Channels(s.config)
	return err
}

// Channels gives the webhooks and then the services that the settings name.
func Channels(config Config) (channels []delivery.Channel, _ error) {
	for i, address := range config.Webhooks {
		secret, err := webhookSecret(config)
		if err != nil {
			return nil, err
		}
		endpoint, err := delivery.ParseEndpoint(address)
		if err != nil {
			return nil, fmt.Errorf("--webhook number %d: %w", i+1, err)
		}
		channels = append(channels, delivery.Webhook(endpoint, secret))
	}
	for i, address := range config.Notify {
		channel, err := delivery.Service(address)
		if err != nil {
			return nil, fmt.Errorf("--notify number %d: %w", i+1, err)
		}
		channels = append(channels, channel)
	}
	return channels, nil
}

func webhookSecret(config Config) (delivery.Secret, error) {
	text, from := config.WebhookSecret, "--webhook-secret"
	if text == "" {
		dir, err := datadir.Open(config.Data)
		if err != nil {
			return delivery.Secret{}, err
		}
		made, err := dir.ReadOrCreate(datadir.WebhookSecret, delivery.NewSecret)
		if err != nil {
			return delivery.Secret{}, err
		}
		text, from = string(made), dir.Path(datadir.WebhookSecret)
	}
	secret, err := delivery.ParseSecret(text)
	if err != nil {
		return secret, fmt.Errorf("%s: %w", from, err)
	}
	return secret, nil
}
