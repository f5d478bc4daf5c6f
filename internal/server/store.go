package server

import (
	"context"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/readback/readback/internal/datadir"
	"github.com/readback/readback/internal/engine"
	"github.com/readback/readback/internal/ledger"
	"github.com/readback/readback/internal/secrets/certs"
	"github.com/readback/readback/lineage/prov"
	"github.com/readback/readback/lineage/store"
)

func (s *Server) startStore() (err error) {
	if err := s.findClickHouse(); err != nil {
		return err
	}
	if s.Service.Store, err = store.Open(s.ctx, s.clickHouse); err != nil {
		return certs.Explain(err)
	}
	s.onClose(func() { _ = s.Service.Store.Close() }) // nothing is buffered
	if s.config.ClickHouse != nil {
		return nil
	}
	if s.Service.Views, err = s.Service.Store.OpenViews(engine.AsViewer(*s.clickHouse)); err != nil {
		return err
	}
	s.onClose(func() { _ = s.Service.Views.Close() })
	return nil
}

func (s *Server) findClickHouse() (err error) {
	if s.clickHouse = s.config.ClickHouse; s.clickHouse == nil {
		s.clickHouse, err = s.startEngine()
	}
	return err
}

func (s *Server) startEngine() (_ *clickhouse.Options, err error) {
	library := s.config.EngineLibrary
	if library == "" {
		if library, err = engine.Library(s.ctx, s.config.Progress); err != nil {
			return nil, err
		}
	}
	e, err := engine.Start(s.ctx, engine.Config{Dir: s.Dir.Path(datadir.ClickHouse), Library: library, Log: s.config.Log})
	if err != nil {
		return nil, err
	}
	s.onClose(func() {
		if err := e.Close(); err != nil {
			s.config.Log.Warn("stopping ClickHouse", "cause", err)
		}
	})
	return e.Options(), nil
}

// journalledSpans sends spans by way of the journal, and the edges that they declare straight to the store.
type journalledSpans struct {
	*store.Store
	ledger *ledger.Ledger
}

func (j journalledSpans) InsertSpans(ctx context.Context, spans []prov.Span) error {
	return j.ledger.KeepSpans(ctx, spans)
}
