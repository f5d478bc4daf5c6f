package server

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/readback/readback/internal/datadir"
	"github.com/readback/readback/internal/delivery"
	"github.com/readback/readback/internal/ledger"
	"github.com/readback/readback/internal/secrets"
	"github.com/readback/readback/receipts"
)

const shareKeys = "give every server the same --keys, the folder that `readback nats-config` was run with"

// sharedKeys are the same on all of an installation's servers.
var sharedKeys = []struct {
	name   string
	create func() ([]byte, error)
	// guardsData marks a key whose loss makes something stored useless.
	guardsData bool
}{
	{datadir.SigningKey, receipts.NewKey, true},
	{datadir.ContentKey, secrets.NewKey, true},
	{datadir.VaultKey, secrets.NewKey, true},
	{datadir.WebhookSecret, delivery.NewSecret, false},
	{datadir.NATSIssuer, newIssuer, false},
	{datadir.NATSPassword, newNATSPassword, false},
}

// makeKeys fills a folder with the keys that it lacks.
func makeKeys(folder datadir.Dir) error {
	for _, key := range sharedKeys {
		if _, err := folder.ReadOrCreate(path.Base(key.name), key.create); err != nil {
			return err
		}
	}
	return nil
}

// adoptKeys copies the shared keys into the data folder, where the backup and every other command look for them.
func (s *Server) adoptKeys() error {
	if s.config.Keys == "" {
		return nil
	}
	missing := map[string][]byte{}
	for _, key := range sharedKeys {
		source := filepath.Join(s.config.Keys, path.Base(key.name))
		shared, err := os.ReadFile(source)
		if errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("--keys: %s is missing; `readback nats-config --keys %s` makes the keys that a folder lacks", source, s.config.Keys)
		} else if err != nil {
			return fmt.Errorf("--keys: %w", err)
		}
		switch own, err := os.ReadFile(s.Dir.Path(key.name)); {
		case err != nil && !errors.Is(err, fs.ErrNotExist):
			return err
		case err == nil && bytes.Equal(own, shared):
		case err == nil && key.guardsData:
			return fmt.Errorf("--keys: %s differs from %s, which may be the only copy and is not replaced; "+
				"start with an empty data folder, or move that file away if nothing was stored with it", source, s.Dir.Path(key.name))
		default:
			missing[key.name] = shared
		}
	}
	for name, key := range missing {
		if err := s.Dir.Write(name, key); err != nil {
			return err
		}
	}
	return nil
}

// fingerprints identify the keys that the ledger does not hold itself, and that this server will use.
func (s *Server) fingerprints() (map[string]string, error) {
	prints := map[string]string{}
	if s.broker != nil {
		return prints, nil // it can have no peers
	}
	note := func(name string, key []byte) { prints[name] = fmt.Sprintf("%.8x", sha256.Sum256(bytes.TrimSpace(key))) }
	names := []string{datadir.VaultKey}
	if len(s.config.Webhooks) > 0 && s.config.WebhookSecret == "" {
		names = append(names, datadir.WebhookSecret)
	} else if len(s.config.Webhooks) > 0 {
		note(datadir.WebhookSecret, []byte(s.config.WebhookSecret))
	}
	for _, name := range names {
		key, err := os.ReadFile(s.Dir.Path(name))
		if err != nil {
			return nil, err
		}
		note(name, key)
	}
	return prints, nil
}

// checkPeers comes before this server answers anyone.
func (s *Server) checkPeers() error {
	err := s.Service.Ledger.CheckWriter(s.ctx)
	if errors.Is(err, ledger.ErrOtherKeys) {
		return fmt.Errorf("%w; %s", err, shareKeys)
	}
	return err
}
