package main

import (
	"context"

	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/record"
)

func oldRuns(ctx context.Context, s *stage) error {
	// Once a run is stored, the writer forgets it.
	if err := s.checkStored(ctx); err != nil {
		return err
	}
	t, err := s.sendAll(ctx, overHTTP, s.oldJobs(), 1)
	if err != nil {
		return err
	}
	s.report("repeat an old key", "%s", t)

	jobs, agent := s.oldJobs(), client.API{URL: s.server.URL, Token: s.agentToken}
	t, err = timeCalls(ctx, s.label()+" store: reading old runs", len(jobs), 1, func(ctx context.Context, i int) error {
		o, err := client.Get[outcome](ctx, agent, client.RunPath(record.IDOf(contractName, jobs[i].claim.Key), ""))
		if err != nil {
			return err
		}
		return jobs[i].check(o)
	})
	if err == nil {
		s.report("read an old run", "%s", t)
	}
	return err
}

// oldJobs draws from the filled runs that their claims opened. An empty store has only its first run.
func (s *stage) oldJobs() []job {
	jobs := make([]job, s.samples)
	for i := range jobs {
		jobs[i] = s.first
		if s.filled > 0 {
			jobs[i] = s.filledJob(s.random.IntN(s.filled) / families * families)
		}
	}
	return jobs
}
