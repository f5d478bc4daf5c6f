//go:build linux

package faults

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/readback/readback"
)

// A cast is who plays which part as a split begins.
type cast struct {
	writer, standby, worker *member
	leader                  node // of the journal
	followers               []node
}

func (c cast) nodes() []*member { return append(c.peers(), c.leader.member) }

func (c cast) peers() []*member { return []*member{c.followers[0].member, c.followers[1].member} }

// A split is some cut links, and what they must bring about. It is not healed before they have.
type split struct {
	links []link
	// stranded is a server that reaches no majority of NATS, and so must acknowledge nothing.
	stranded *member
	// deposed is a node that must lose the lead.
	deposed *member
	// working are the servers that must see a new claim through to its verdict.
	working []*member
}

func oneWay(from, to []*member) (links []link) {
	for _, a := range from {
		for _, b := range to {
			links = append(links, link{a.host, b.host})
		}
	}
	return links
}

func apart(a, b []*member) []link { return append(oneWay(a, b), oneWay(b, a)...) }

func only(members ...*member) []*member { return members }

var (
	cutWriter = splitKind("writer cut from NATS", silently, func(c cast) split {
		return split{links: apart(only(c.writer), c.nodes()), stranded: c.writer, working: only(c.standby)}
	})
	muteWriter = splitKind("writer unheard by NATS", silently, func(c cast) split {
		return split{links: oneWay(only(c.writer), c.nodes()), stranded: c.writer, working: only(c.standby)}
	})
	// Its appends land, and it never learns of that.
	deafWriter = splitKind("writer deaf to NATS", silently, func(c cast) split {
		return split{links: oneWay(c.nodes(), only(c.writer)), stranded: c.writer, working: only(c.standby)}
	})
	cutStandby = splitKind("other server with no route to NATS", loudly, func(c cast) split {
		return split{links: apart(only(c.standby), c.nodes()), stranded: c.standby, working: only(c.writer)}
	})
	cutWorker = splitKind("worker cut from NATS", silently, func(c cast) split {
		return split{links: apart(only(c.worker), c.nodes()), working: only(c.writer, c.standby)}
	})
	writerInMinority = splitKind("writer and NATS leader in a minority", silently, func(c cast) split {
		links := apart(only(c.writer, c.leader.member), append(c.peers(), c.standby, c.worker))
		return split{links: links, stranded: c.writer, deposed: c.leader.member, working: only(c.standby)}
	})
	cutLeader = splitKind("NATS leader cut from its peers", silently, func(c cast) split {
		return split{links: apart(only(c.leader.member), c.peers()), deposed: c.leader.member, working: only(c.writer, c.standby)}
	})
	deafLeader = splitKind("NATS leader deaf to its peers", silently, func(c cast) split {
		return split{links: oneWay(c.peers(), only(c.leader.member)), deposed: c.leader.member, working: only(c.writer, c.standby)}
	})
	noMajority = splitKind("each NATS node on its own", loudly, func(c cast) split {
		return split{links: append(apart(only(c.leader.member), c.peers()), apart(c.peers()[:1], c.peers()[1:])...), stranded: c.writer}
	})
)

// splitKind's faults take turns, as one could keep another from ever having its effect. All other faults overlap with them,
// unless they strike the server that is cut off.
func splitKind(name string, how manner, plan func(cast) split) *kind {
	return &kind{name: name, least: 2, most: 10, splits: true, aim: at(func(s *site) strike {
		return func(ctx context.Context, lasts time.Duration) error {
			defer s.splitTurn.take()()
			c, err := s.cast(ctx)
			if err != nil {
				return err
			}
			p := plan(c)
			s.note("the writer is " + c.writer.name + " and the leader " + c.leader.name)
			// A server that is killed meanwhile could not start again without NATS, and so would never say 503.
			if p.stranded != nil {
				defer p.stranded.turn.take()()
			}
			s.load.burst()
			return cut(p.links, how, func() error {
				end := time.Now().Add(lasts)
				err := s.bites(ctx, c, p)
				sleep(ctx, time.Until(end))
				return err
			})
		}
	})}
}

func (s *site) cast(ctx context.Context) (c cast, err error) {
	if c.leader, err = s.leader(ctx, s.nodes...); err != nil {
		return c, err
	}
	c.followers = slices.DeleteFunc(slices.Clone(s.nodes), func(n node) bool { return n.member == c.leader.member })
	err = eventually(ctx, func() (err error) {
		c.writer, err = s.leaseHolder(ctx)
		return err
	})
	c.standby, c.worker = s.otherServer(c.writer), s.worker
	return c, err
}

// bites waits for all that a split must bring about.
func (s *site) bites(ctx context.Context, c cast, p split) error {
	var signs []func() error
	if p.stranded != nil {
		signs = append(signs, func() error { return s.load.isRefusedBy(p.stranded) })
	}
	if p.deposed != nil {
		signs = append(signs, func() error {
			return eventually(ctx, func() error {
				leader, err := s.leader(ctx, c.followers...)
				if err == nil && leader.member == p.deposed {
					err = errors.New(leader.name + " still leads")
				}
				return err
			})
		})
	}
	for _, server := range p.working {
		signs = append(signs, func() error {
			if err := s.load.seeThrough(route{only: server}); err != nil {
				return fmt.Errorf("%s reaches a majority of NATS, and does no work: %w", server.name, err)
			}
			return nil
		})
	}
	return together(signs, func(sign func() error) error { return sign() })
}

// isRefusedBy offers spans to a server until it answers, which must be with 503. They then go to whoever will have them.
func (l *load) isRefusedBy(server *member) error {
	n, _ := l.next()
	b, err := newBatch(traceOf(n), "")
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(l.ctx, patience)
	defer cancel()
	for {
		err := postSpans(ctx, l.client(route{only: server}, 0), b.body)
		problem, answered := errors.AsType[*readback.Problem](err)
		switch {
		case err == nil:
			return errors.New(server.name + " acknowledged spans that no majority of NATS can have had")
		case answered && problem.Status == http.StatusServiceUnavailable:
			l.tasks.Go(func() { l.fail("a batch of spans", l.sendSpans(route{turn: n}, b, 1)) })
			return nil
		case !sleep(ctx, resendAfter):
			return fmt.Errorf("%s is cut off, and does not say 503: %w", server.name, err)
		}
	}
}
