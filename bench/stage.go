package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/demo/world"
)

const (
	agentName    = "bench"
	contractName = "refund"
	// patience is how long one claim may take.
	patience = 30 * time.Second
	// falseEvery is how often a claim is false, so that a server that passes everything fails the benchmark.
	falseEvery = 10
)

// A stage is one store, with its server and the sample world.
type stage struct {
	settings
	filled int
	table  io.Writer

	dir        string
	random     *rand.Rand
	world      *world.World
	site       *httptest.Server
	server     *process
	agentToken string
	// first is the store's first run.
	first job
	// cohorts are the kinds of filled run.
	cohorts []*cohort
	// expected is what the server must have counted, once every job made so far is done.
	expected readback.Counts
	// elsewhere counts the runs of other families.
	elsewhere int
	// reviews counts the receipts that are not their run's first.
	reviews int
}

// A job is a claim, with the verdict that it must get.
type job struct {
	claim readback.ClaimRequest
	want  readback.Verdict
	// work is the refund that the agent makes.
	work world.Request
}

func (s *stage) open(ctx context.Context) (err error) {
	s.random = rand.New(rand.NewPCG(s.seed, uint64(s.filled)))
	s.world = world.New()
	var filled bool
	if s.isKept() {
		filled, err = s.recall()
	} else {
		s.dir, err = os.MkdirTemp("", "readback-bench-")
	}
	if err != nil {
		return err
	}
	if filled {
		return s.start(ctx)
	}
	s.site = httptest.NewServer(s.world)
	if err := s.start(ctx); err != nil {
		return err
	}
	// A job's work is done ahead, so that it is not timed.
	if _, err := s.admin().Apply(ctx, append(world.RefundContract(s.site.URL, 0, patience), "already_true: accept\n"...)); err != nil {
		return err
	}
	token, err := s.admin().CreateToken(ctx, agentName, readback.RoleAgent)
	if err != nil {
		return err
	}
	s.agentToken, s.first = token.Secret, s.jobs(1)[0]
	if _, err := s.sendAll(ctx, overHTTP, []job{s.first}, 1); err != nil || s.filled == 0 {
		return err
	}
	return s.fill(ctx)
}

func (s *stage) close() error {
	err := s.stop()
	if s.site != nil {
		s.site.Close()
	}
	if s.isKept() {
		return err
	}
	return errors.Join(err, os.RemoveAll(s.dir))
}

func (s *stage) data() string { return filepath.Join(s.dir, "data") }

func (s *stage) start(ctx context.Context) (err error) {
	s.server, err = startProcess(ctx, s.data(), s.library)
	return err
}

func (s *stage) stop() error {
	p := s.server
	if p == nil {
		return nil
	}
	s.server = nil
	return p.stop()
}

func (s *stage) admin() client.API {
	return client.API{URL: s.server.URL, Token: s.server.AdminToken}
}

func (s *stage) label() string {
	if s.filled == 0 {
		return "empty"
	}
	return strconv.Itoa(s.filled) + "-run"
}

// report adds a row to the results.
func (s *stage) report(what, format string, args ...any) {
	_, _ = fmt.Fprintf(s.table, "%s\t%s\t%s\n", s.label(), what, fmt.Sprintf(format, args...)) // flushing reports a failure
}

// jobs does the work for n new claims in the world. The caller must send them all.
func (s *stage) jobs(n int) []job {
	jobs := s.undoneJobs(n)
	s.do(jobs...)
	return jobs
}

func (s *stage) do(jobs ...job) {
	for _, j := range jobs {
		s.world.Put(j.work)
	}
}

// undoneJobs leaves the work for after the runs have opened. A wrong refund that was there at opening would look like a source's lag.
func (s *stage) undoneJobs(n int) []job {
	jobs := make([]job, n)
	for i := range jobs {
		refund := world.Request{
			Order: fmt.Sprintf("ord_%016x", s.random.Uint64()), Cents: 100 + s.random.Int64N(100_000),
			Currency: "usd", Customer: fmt.Sprintf("cus_%08x", s.random.Uint32()),
		}
		jobs[i] = job{want: readback.Verified, claim: readback.ClaimRequest{Status: readback.StatusDone, Opening: readback.Opening{
			Contract: contractName, Key: refund.Order, Params: refund.Params(), Versions: readback.Versions{"model": "bench", "prompt": "1"},
		}}}
		if s.expected.Runs++; s.expected.Runs%falseEvery == 0 {
			refund.Cents++
			jobs[i].want = readback.Refuted
			s.expected.Failures++
			s.expected.FalseDone++
		} else {
			s.expected.Verified++
		}
		jobs[i].work = refund
	}
	return jobs
}

// checkStored waits for ClickHouse to have all that was acknowledged, and holds its rows and the ledger's counts against the jobs.
func (s *stage) checkStored(ctx context.Context) error {
	stats, err := client.Get[rpc.Stats](ctx, s.admin(), "/v1/stats")
	if err != nil {
		return err
	}
	if want := uint64(s.expected.Runs + s.elsewhere); stats.Runs != want || stats.Receipts != want+uint64(s.reviews) {
		return fmt.Errorf("%d runs and %d receipts are stored, and there should be %d and %d", stats.Runs, stats.Receipts, want, want+uint64(s.reviews))
	}
	family, err := client.Get[readback.Family](ctx, s.admin(), "/v1/families/payments.refund")
	if err == nil && (len(family.Registrations) != 1 || family.Registrations[0].Counts != s.expected) {
		return fmt.Errorf("the family's counts are %+v, and should be %+v", family.Registrations, s.expected)
	}
	return err
}

// profiled runs work under a CPU profile of the server, if profiles were asked for.
func (s *stage) profiled(name string, work func() error) error {
	if s.profiles == "" {
		return work()
	}
	if err := os.MkdirAll(s.profiles, 0o750); err != nil {
		return err
	}
	if err := s.server.profile(filepath.Join(s.profiles, s.label()+"-"+name+".prof")); err != nil {
		return err
	}
	return errors.Join(work(), s.server.profile(""))
}
