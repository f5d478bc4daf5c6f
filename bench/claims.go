package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/readback/readback/client"
)

const barePublishBytes = 400

func claims(ctx context.Context, s *stage) error {
	sides := []side{func() (timing, error) { return barePublishes(ctx, s) }}
	for _, over := range transports {
		sides = append(sides, s.untilStored(ctx, strings.ToLower(over.name), func(jobs []job) (timing, error) {
			s.do(jobs...)
			return s.sendAll(ctx, over, jobs, s.senders)
		}))
	}
	sides = append(sides, s.untilStored(ctx, "open", func(jobs []job) (timing, error) { return s.openAndClaim(ctx, jobs) }))
	all, err := s.alternate(sides...)
	if err != nil {
		return err
	}
	bare := all[0].rates()
	s.report("bare synced JetStream publishes", "%.0f/s", bare.median())
	for i, what := range []string{"claims over " + transports[0].name, "claims over " + transports[1].name, "open, then claim, over HTTP"} {
		ours := all[i+1]
		s.report(what, "%.0f/s (%s); %s", ours.rates().median(), ours.rates().against(bare, "bare"), ours)
	}
	return nil
}

// untilStored makes a side whose claims count only once ClickHouse has them.
func (s *stage) untilStored(ctx context.Context, name string, send func(undone []job) (timing, error)) side {
	return func() (t timing, err error) {
		jobs := s.undoneJobs(s.claims)
		err = s.profiled(name, func() (err error) {
			if t, err = send(jobs); err != nil {
				return err
			}
			err = s.checkStored(ctx)
			t.ended = time.Now()
			return err
		})
		return t, err
	}
}

// openAndClaim does as an agent should: it opens a run, which reads the source, then does the work, and then claims.
func (s *stage) openAndClaim(ctx context.Context, jobs []job) (timing, error) {
	agent, disconnect := s.pooledAgent()
	defer disconnect()
	what := fmt.Sprintf("%s store: %d runs opened and claimed, %d at a time", s.label(), len(jobs), s.senders)
	return timeCalls(ctx, what, len(jobs), s.senders, func(ctx context.Context, i int) error {
		opened, err := client.Post[struct {
			ID string `json:"id"`
		}](ctx, agent, "/v1/runs", jobs[i].claim.Opening)
		if err != nil {
			return err
		}
		s.do(jobs[i])
		o, err := client.Post[outcome](ctx, agent, "/v1/claims?wait="+patience.String(), map[string]string{"run": opened.ID, "status": "done"})
		if err != nil {
			return err
		}
		return jobs[i].check(o)
	})
}

// barePublishes times JetStream alone, on the same disk and with as many senders as the claims have.
func barePublishes(ctx context.Context, s *stage) (timing, error) {
	dir, err := os.MkdirTemp(s.dir, "jetstream")
	if err != nil {
		return timing{}, err
	}
	broker, err := server.NewServer(&server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, JetStream: true, StoreDir: dir, SyncAlways: true, NoSigs: true,
	})
	if err != nil {
		return timing{}, err
	}
	broker.Start()
	defer broker.WaitForShutdown()
	defer broker.Shutdown()
	if !broker.ReadyForConnections(patience) {
		return timing{}, errors.New("the bare NATS server did not start")
	}
	nc, err := nats.Connect(broker.ClientURL())
	if err != nil {
		return timing{}, err
	}
	defer nc.Close()
	js, err := jetstream.New(nc)
	if err != nil {
		return timing{}, err
	}
	if _, err := js.CreateStream(ctx, jetstream.StreamConfig{Name: "bare", Storage: jetstream.FileStorage}); err != nil {
		return timing{}, err
	}
	message := make([]byte, barePublishBytes)
	return timeCalls(ctx, fmt.Sprintf("%d bare JetStream publishes", s.claims), s.claims, s.senders, func(ctx context.Context, _ int) error {
		_, err := js.Publish(ctx, "bare", message)
		return err
	})
}
