package server

import (
	"fmt"
	"maps"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/verifiers/rungs"
)

// followAddresses applies again each contract for which --address now names another place. Like any edit, that retires
// its registrations. It comes before this server answers anyone, so that none is told PROMOTE on the old place's record.
func (s *Server) followAddresses() error {
	now := s.config.Verifiers.Addresses
	if s.Service.Addresses = now; len(now) == 0 {
		return nil
	}
	current, err := s.Service.Ledger.Contracts(s.ctx)
	if err != nil {
		return err
	}
	for _, about := range current {
		canonical, err := s.Service.Ledger.Contract(s.ctx, about.Digest)
		if err != nil {
			return err
		}
		// An address that is no longer set stays as it was, and no verifier reads it.
		frozen, wanted := contract.Keep(canonical).Frozen(), contract.Deployment{}
		maps.Copy(wanted, frozen)
		maps.Copy(wanted, now)
		moved := frozen.Differs(wanted)
		if moved == "" {
			continue
		}
		c, err := rungs.Format.ParseFor(wanted, "", canonical)
		if err != nil {
			return fmt.Errorf("--address %s does not fit the contract %s: %w", moved, about.Name, err)
		}
		if _, err := s.Service.Ledger.ApplyContract(s.ctx, readback.Token{Name: "--address"}, c); err != nil {
			return err
		}
		s.config.Log.Warn("an address has changed, so the contract has a new version and its registrations are retired",
			"contract", c.Name, "address", moved, "was", frozen[moved], "is", now[moved])
	}
	return nil
}
