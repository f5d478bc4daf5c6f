//go:build linux

package faults

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/readback/readback/internal/bus/broker"
	"github.com/readback/readback/internal/testkit/cluster"
	"github.com/readback/readback/internal/testkit/must"
)

// lookTimeout bounds the question of who leads, so that a fault is not put off until the one before it is over.
const lookTimeout = 2 * time.Second

// A node is one server of the NATS cluster.
type node struct {
	*member
	disk *disk
	// jetStream asks this node and no other.
	jetStream jetstream.JetStream
}

// startNodes starts three nodes with the configuration that `readback nats-config` prints.
func (s *site) startNodes(config, password string) {
	t := s.t
	var places []cluster.Place
	var hosts []*host
	for i := range 3 {
		s.nodes, hosts = append(s.nodes, node{disk: newDisk(t)}), append(hosts, newHost(t))
		places = append(places, cluster.Place{IP: hosts[i].address, Folder: s.nodes[i].disk.dir})
	}
	planned := cluster.PlanNATS(t, config+"log_file: \"/dev/stderr\"\n", nil, places...)
	s.natsURL = planned.URL()
	for i, n := range planned {
		s.nodes[i].member = join(s, n.Name, hosts[i], cluster.NodeRole, n.Config)
	}
	must.OK(t, together(s.nodes, func(n node) error { return n.start(t.Context()) }))
	for i, n := range planned {
		var err error
		s.nodes[i].jetStream, err = jetstream.New(s.connect(n.URL, nats.UserInfo(broker.ServiceUser, password), nats.IgnoreDiscoveredServers()))
		must.OK(t, err)
	}
}

// ask gives the first answer of any of the nodes, as some may be down or cut off.
func ask[T any](ctx context.Context, nodes []node, question func(context.Context, jetstream.JetStream) (*T, error)) (found *T, err error) {
	ctx, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	var first sync.Once
	err = together(nodes, func(n node) error {
		m, err := question(ctx, n.jetStream)
		if err == nil {
			first.Do(func() { found = m })
			cancel()
		}
		return err
	})
	if found != nil {
		return found, nil
	}
	return nil, err
}

// leader is the node that leads the journal, once one of those asked knows of one.
func (s *site) leader(ctx context.Context, asked ...node) (found node, err error) {
	err = eventually(ctx, func() error {
		n, err := ask(ctx, asked, func(ctx context.Context, js jetstream.JetStream) (*node, error) {
			journal, err := js.Stream(ctx, "READBACK_JOURNAL")
			if err != nil {
				return nil, err
			}
			for _, n := range s.nodes {
				if group := journal.CachedInfo().Cluster; group != nil && group.Leader == n.name {
					return &n, nil
				}
			}
			return nil, errors.New("the journal has no leader")
		})
		if err == nil {
			found = *n
		}
		return err
	})
	return found, err
}

func (s *site) leaseHolder(ctx context.Context) (*member, error) {
	return ask(ctx, s.nodes, func(ctx context.Context, js jetstream.JetStream) (*member, error) {
		kv, err := js.KeyValue(ctx, "readback")
		if err != nil {
			return nil, err
		}
		lease, err := kv.Get(ctx, "writer")
		if err != nil {
			return nil, err
		}
		for _, server := range s.servers {
			if strings.Contains(string(lease.Value()), server.name) {
				return server, nil
			}
		}
		return nil, errors.New("nobody holds the lease")
	})
}

// fillDisk restarts the node afterwards, as its operator must: NATS does not write again after a failed write.
func (n node) fillDisk(ctx context.Context, lasts time.Duration) error {
	defer n.turn.take()()
	if err := n.disk.fill(ctx, lasts); err != nil {
		return err
	}
	return n.restart(ctx, 0)
}
