package broker

import "github.com/nats-io/nats-server/v2/server"

// Server returns the embedded server.
func (b *Broker) Server() *server.Server { return b.server.Load() }
