package main

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"net"
	"net/http/httptest"
	"os"
	"path/filepath"

	"github.com/readback/readback"
)

// keptFile is in the folder of a store that was filled to the end, and has been closed in order since.
const keptFile = "stage.json"

// kept is what a later run of the benchmarks must know of a filled store to check its answers.
type kept struct {
	Seed               uint64
	Site, AgentToken   string
	Cohorts            []keptCohort
	Expected           readback.Counts
	Elsewhere, Reviews int
}

type keptCohort struct {
	Contract, Family string
	Versions         readback.Versions
	Registration     int
	Samples          map[readback.Verdict]readback.RunID
	Filled           readback.Counts
}

func (s *stage) isKept() bool { return s.stores != "" && s.filled > 0 }

func (s *stage) keep() error {
	k := kept{Seed: s.seed, Site: s.site.Listener.Addr().String(), AgentToken: s.agentToken, Expected: s.expected, Elsewhere: s.elsewhere, Reviews: s.reviews}
	for _, c := range s.cohorts {
		k.Cohorts = append(k.Cohorts, keptCohort{c.contract, c.family, c.versions, c.registration, c.samples, c.filled})
	}
	data, err := json.Marshal(k)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(s.dir, keptFile), data, 0o600)
}

// recall takes up the store's folder under --stores, and reports whether it is filled already.
func (s *stage) recall() (filled bool, _ error) {
	s.dir = filepath.Join(s.stores, s.label())
	data, err := os.ReadFile(filepath.Join(s.dir, keptFile))
	if errors.Is(err, fs.ErrNotExist) { // a folder without the file is refused here, as it may be anyone's
		return false, errors.Join(os.MkdirAll(s.stores, 0o750), os.Mkdir(s.dir, 0o700))
	}
	var k kept
	if err := errors.Join(err, json.Unmarshal(data, &k)); err != nil {
		return false, err
	}
	s.seed, s.agentToken, s.expected, s.elsewhere, s.reviews = k.Seed, k.AgentToken, k.Expected, k.Elsewhere, k.Reviews
	for _, c := range k.Cohorts {
		s.cohorts = append(s.cohorts, &cohort{contract: c.Contract, family: c.Family, versions: c.Versions, registration: c.Registration, samples: c.Samples, filled: c.Filled})
	}
	// The stored contracts name the site's address.
	listener, err := net.Listen("tcp", k.Site) //nolint:noctx // it does not wait
	if err != nil {
		return false, err
	}
	s.site = httptest.NewUnstartedServer(s.world)
	err = s.site.Listener.Close()
	s.site.Listener = listener
	s.site.Start()
	return true, err
}

func onlyFill(context.Context, *stage, *stage) error { return nil }
