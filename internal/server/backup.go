package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/readback/readback/internal/backup"
	"github.com/readback/readback/internal/bus/broker"
	"github.com/readback/readback/internal/datadir"
	"github.com/readback/readback/internal/secrets"
	"github.com/readback/readback/internal/service"
)

func (s *Server) backupSource() backup.Source {
	return backup.Source{Dir: s.Dir, ClickHouse: s.clickHouse, NATS: s.nats, Vault: s.Service.Vault}
}

func (s *Server) serveBackups() error {
	stop, err := backup.Serve(s.ctx, s.backupSource(), s.config.Log)
	if err == nil {
		s.onClose(stop)
	}
	return err
}

// idle is a server of which only some parts will be started.
func idle(ctx context.Context, config Config) *Server {
	s := &Server{config: config, Service: &service.Service{}}
	s.ctx, s.fail = context.WithCancelCause(ctx)
	return s
}

// Backup writes a backup of config's folder. If a server is running there, it is asked, and the rest of config is not used.
// Otherwise the stores are opened, but no writer: nothing is verified, sent or migrated.
func Backup(ctx context.Context, config Config, out io.Writer) error {
	path, err := filepath.Abs(config.Data)
	if err != nil {
		return err
	}
	dir := datadir.Dir(path)
	if dir.InUse() {
		return backup.Fetch(ctx, dir, out)
	}
	if !dir.Has(datadir.SigningKey) {
		return fmt.Errorf("%s has no %s, so it is not a server's data folder; name one with --data", dir, datadir.SigningKey)
	}
	config.NATSListen = "127.0.0.1:0"
	s := idle(ctx, config)
	defer s.Close()
	for _, step := range []func() error{s.lockFolder, s.openIdleNATS, s.findClickHouse} {
		if err := step(); err != nil {
			return err
		}
	}
	return s.backupSource().Write(ctx, out)
}

func (s *Server) openIdleNATS() error {
	embedded, journal := s.config.ClickHouse == nil, broker.HasStreams(s.Dir.Path(datadir.NATS))
	switch {
	case embedded && !s.Dir.Has(datadir.ClickHouse):
		return errors.New("the folder has no ClickHouse of its own; give the --clickhouse that `readback serve` gets")
	case embedded && s.Dir.Has(datadir.Restored) && !journal:
		s.Service.Vault = secrets.Files(s.Dir)
		return nil
	case s.config.NATS == "" && !journal:
		return errors.New("the folder has no journal of its own; give the --nats that `readback serve` gets. " +
			"If the journal is lost, first start the server, which says how to go on with --new-journal-after")
	}
	if err := s.startNATS(); err != nil {
		return err
	}
	return s.openVault()
}

// Restore fills config's folder and ClickHouse from a backup, on the terms of target.
func Restore(ctx context.Context, config Config, target backup.Target, r *backup.Reader) (backup.Restored, error) {
	s := idle(ctx, config)
	defer s.Close()
	target.Data = config.Data
	target.ClickHouse = func(dir datadir.Dir) (*clickhouse.Options, func(), error) {
		s.Dir = dir
		err := s.findClickHouse()
		return s.clickHouse, s.Close, err
	}
	return target.Restore(ctx, r)
}
