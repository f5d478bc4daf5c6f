package server

import (
	"context"
	"net"
	"net/http"
	"sync"
	"time"
)

// connections closes idle connections while nearly all are taken, as they would keep others from connecting.
type connections struct {
	limit int

	mu sync.Mutex
	// idleSince has every open connection. The time is zero while it is in use.
	idleSince map[net.Conn]time.Time
}

func newConnections(limit int) *connections {
	return &connections{limit: limit, idleSince: map[net.Conn]time.Time{}}
}

// track is for [http.Server.ConnState].
func (c *connections) track(conn net.Conn, state http.ConnState) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch state {
	case http.StateClosed, http.StateHijacked:
		delete(c.idleSince, conn)
	case http.StateActive:
		c.idleSince[conn] = time.Time{}
	default:
		c.idleSince[conn] = time.Now()
	}
}

// shed spares those that were used within the period, until ctx ends.
func (c *connections) shed(ctx context.Context, period time.Duration) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case now := <-time.After(period):
			for _, conn := range c.surplus(now.Add(-period)) {
				_ = conn.Close() // its sender connects again
			}
		}
	}
}

func (c *connections) surplus(idleBefore time.Time) (idle []net.Conn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for conn, since := range c.idleSince {
		if len(c.idleSince)-len(idle) <= c.limit-c.limit/8 {
			break
		}
		if !since.IsZero() && since.Before(idleBefore) {
			idle = append(idle, conn)
		}
	}
	return idle
}
