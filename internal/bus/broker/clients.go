package broker

import (
	"fmt"
	"math"
	"net"
	"strconv"
	"strings"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/readback/readback/api/rpc"
)

// Clients lists the open connections by the name of their token, the oldest first.
func (b *Broker) Clients() (map[string][]rpc.NATSClient, error) {
	list, err := b.server.Load().Connz(&server.ConnzOptions{Username: true, Limit: math.MaxInt32})
	if err != nil {
		return nil, fmt.Errorf("listing NATS connections: %w", err)
	}
	clients := map[string][]rpc.NATSClient{}
	for _, conn := range list.Conns {
		// One that has no account yet has only said who it is.
		if conn.IP == "" || conn.Account == "" {
			continue
		}
		clients[conn.AuthorizedUser] = append(clients[conn.AuthorizedUser], rpc.NATSClient{
			Name: fmt.Sprintf("%.100s", conn.Name), Library: fmt.Sprintf("%.100s", strings.TrimSpace(conn.Lang+" "+conn.Version)),
			Address: net.JoinHostPort(conn.IP, strconv.Itoa(conn.Port)), Since: conn.Start,
		})
	}
	return clients, nil
}

// Listeners counts the subscriptions that a message on the subject would reach, with each member of a queue group.
// It is -1 if that cannot be told.
func (b *Broker) Listeners(subject string) int {
	a, err := b.server.Load().LookupAccount(account)
	if err != nil {
		return -1
	}
	return a.Interest(subject)
}
