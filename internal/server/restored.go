package server

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/readback/readback/internal/writer"

	"github.com/readback/readback/internal/datadir"
	"github.com/readback/readback/internal/secrets"
)

var errRestoredElsewhere = errors.New("the data folder was restored together with another ClickHouse; " +
	"give the --clickhouse that `readback restore` got, or none if it got none")

// noteRestore finds out whether this is a restored folder's first start, before any store is made in it.
func (s *Server) noteRestore() error {
	name, err := os.ReadFile(s.Dir.Path(datadir.Restored))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err == nil && s.config.ClickHouse == nil && !s.Dir.Has(datadir.ClickHouse):
		return errRestoredElsewhere
	}
	s.restoredAs = string(name)
	return err
}

// checkStores comes before this server takes a reading or the lease, or adds to the vault.
func (s *Server) checkStores() error {
	if s.restoredAs != "" {
		if origin, err := writer.StoredOrigin(s.ctx, s.Service.Store); err != nil {
			return err
		} else if origin.Restore != s.restoredAs {
			return errRestoredElsewhere
		}
	}
	return writer.CheckStores(s.ctx, s.nats, s.Service.Store, s.restart(), s.config.Log)
}

func (s *Server) restart() writer.Restart {
	return writer.Restart{Restored: s.restoredAs != "", After: s.config.NewJournalAfter}
}

// copyRestoredLogins comes before the ledger, whose overdue runs need them at once.
func (s *Server) copyRestoredLogins() error {
	if s.restoredAs == "" || s.broker != nil {
		return nil
	}
	if err := secrets.Copy(s.ctx, secrets.Files(s.Dir), s.Service.Vault); err != nil {
		return fmt.Errorf("copying the restored logins into NATS: %w", err)
	}
	return nil
}

// finishRestore comes after all that can refuse a start: until then, the next start may be on another NATS.
func (s *Server) finishRestore() error {
	waiting, err := s.Service.Ledger.Unconfirmed(s.ctx)
	if err != nil {
		return err
	}
	if !waiting.Empty() {
		s.config.Log.Warn("the records were restored, so tokens are suspended and promotions held; run `readback confirm`",
			"tokens", len(waiting.Tokens), "registrations", len(waiting.Registrations))
	}
	if s.restoredAs != "" && s.broker == nil {
		if err := os.RemoveAll(s.Dir.Path(datadir.Vault)); err != nil {
			return err
		}
	}
	return os.RemoveAll(s.Dir.Path(datadir.Restored))
}
