//go:build linux

package faults

import (
	"context"
	"errors"
	"time"

	"github.com/readback/readback/internal/testkit/cluster"
)

// lookTimeout bounds the question of who leads, so that a fault is not put off until the one before it is over.
const lookTimeout = 2 * time.Second

// A node is one server of the NATS cluster.
type node struct {
	*member
	disk *disk
}

// joinNodes adds three nodes with the configuration that `readback nats-config` prints.
func (s *site) joinNodes(config string) {
	disks := []*disk{newDisk(s.t), newDisk(s.t), newDisk(s.t)}
	planned := cluster.PlanNATS(s.t, config+"log_file: \"/dev/stderr\"\n", nil, disks[0].dir, disks[1].dir, disks[2].dir)
	for i, n := range planned {
		s.nodes = append(s.nodes, node{join(s, n.Name, cluster.NodeRole, n.Config), disks[i]})
	}
	s.natsURL = planned.URL()
}

// leader is the node that leads the journal, once one does.
func (s *site) leader(ctx context.Context) (found node, err error) {
	err = eventually(ctx, func() error {
		ctx, cancel := context.WithTimeout(ctx, lookTimeout)
		defer cancel()
		journal, err := s.jetStream.Stream(ctx, "READBACK_JOURNAL")
		if err != nil {
			return err
		}
		for _, found = range s.nodes {
			if group := journal.CachedInfo().Cluster; group != nil && group.Leader == found.name {
				return nil
			}
		}
		return errors.New("the journal has no leader")
	})
	return found, err
}

// fillDisk restarts the node afterwards, as its operator must: NATS does not write again after a failed write.
func (n node) fillDisk(ctx context.Context, lasts time.Duration) error {
	defer n.turn.take()()
	if err := n.disk.fill(ctx, lasts); err != nil {
		return err
	}
	return n.restart(ctx, 0)
}
