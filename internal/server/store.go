package server

import (
	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/readback/readback/internal/engine"
	"github.com/readback/readback/lineage"
)

func (s *Server) startStore() (err error) {
	options := s.config.ClickHouse
	if options == nil {
		if options, err = s.startEngine(); err != nil {
			return err
		}
	}
	if s.Service.Store, err = lineage.Open(s.ctx, options); err != nil {
		return err
	}
	s.onClose(func() { _ = s.Service.Store.Close() }) // nothing is buffered
	return nil
}

func (s *Server) startEngine() (_ *clickhouse.Options, err error) {
	library := s.config.EngineLibrary
	if library == "" {
		if library, err = engine.Library(s.ctx, s.config.Progress); err != nil {
			return nil, err
		}
	}
	e, err := engine.Start(s.ctx, engine.Config{Dir: s.Dir.Path("clickhouse"), Library: library, Log: s.config.Log})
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
