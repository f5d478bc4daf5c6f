package cluster

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/readback/readback/internal/testkit/child"
	"github.com/readback/readback/internal/testkit/must"
)

// Loopback is where everything listens.
const Loopback = "127.0.0.1"

// NodeRole is a nats-server with the given configuration. It logs only if that names a log_file.
var NodeRole = child.Define("cluster node", func(config string, ready func()) error {
	options := new(server.Options)
	if err := options.ProcessConfigString(config); err != nil {
		return err
	}
	node, err := server.NewServer(options)
	if err != nil {
		return err
	}
	if options.LogFile != "" {
		node.ConfigureLogger()
	}
	node.Start()
	if !node.ReadyForConnections(time.Minute) {
		return errors.New("it does not listen")
	}
	ready()
	node.WaitForShutdown()
	return nil
})

// Node is a nats-server in a process of its own.
type Node struct {
	*child.Process
	Name, URL string
	Config    string
}

// Start starts the node, or after Kill starts it again with the same ports and folder.
func (n *Node) Start(tb testing.TB) {
	tb.Helper()
	process, err := NodeRole.Start(tb.Context(), n.Config, tb.Output())
	must.OK(tb, err)
	n.Process = process
	tb.Cleanup(process.Kill)
}

// NATS is a cluster's nodes.
type NATS []*Node

// StartNATS starts three nodes that include what `readback nats-config` printed. Unless ca is nil,
// routes and clients use TLS, and each must show a certificate of that authority.
func StartNATS(tb testing.TB, readbackConfig string, ca *Authority) NATS {
	tb.Helper()
	nodes := PlanNATS(tb, readbackConfig, ca, Place{Loopback, tb.TempDir()}, Place{Loopback, tb.TempDir()}, Place{Loopback, tb.TempDir()})
	for _, n := range nodes {
		n.Start(tb)
	}
	return nodes
}

// A Place is where a node listens, and where it keeps its files.
type Place struct{ IP, Folder string }

// PlanNATS configures a node for each place, as [StartNATS] does, and starts none.
func PlanNATS(tb testing.TB, readbackConfig string, ca *Authority, places ...Place) NATS {
	tb.Helper()
	must.BeLong(tb)
	nodes := make(NATS, len(places))
	var clients, routes []string
	for _, place := range places {
		clients, routes = append(clients, FreeAddressOn(tb, place.IP)), append(routes, FreeAddressOn(tb, place.IP))
	}
	scheme, secure := "nats://", ""
	if ca != nil {
		pair := ca.Issue(tb, Loopback)
		scheme, secure = "tls://", fmt.Sprintf("tls {cert_file: %q, key_file: %q, ca_file: %q, verify: true, timeout: 30}", pair.Cert, pair.Key, ca.Cert)
	}
	for i := range nodes {
		n := &Node{Name: fmt.Sprint("n", i+1), URL: scheme + clients[i]}
		n.Config = fmt.Sprintf("%s\nserver_name: %s\nlisten: %q\nstore_dir: %q\n%s\ncluster {\nname: readback\nlisten: %q\nroutes: [\"nats://%s\"]\n%[5]s\n}\n",
			readbackConfig, n.Name, clients[i], places[i].Folder, secure, routes[i], strings.Join(routes, `", "nats://`))
		nodes[i] = n
	}
	return nodes
}

// URL lists every node, as --nats takes them.
func (nodes NATS) URL() string {
	var urls []string
	for _, n := range nodes {
		urls = append(urls, n.URL)
	}
	return strings.Join(urls, ",")
}

// Named gives the node that a stream's info names, or nil.
func (nodes NATS) Named(name string) *Node {
	for _, n := range nodes {
		if n.Name == name {
			return n
		}
	}
	return nil
}

// Ports lie below the range that the kernel hands out, so none is taken while its process is down.
var (
	firstPort = 10_000 + rand.IntN(20_000) //nolint:gosec // it only keeps test binaries apart
	portsUsed atomic.Int32
)

// FreeAddresses gives different loopback addresses that nothing listens on, for processes that must know each other's.
func FreeAddresses(tb testing.TB, n int) (addresses []string) {
	tb.Helper()
	for tries := 0; len(addresses) < n; tries++ {
		address := net.JoinHostPort(Loopback, strconv.Itoa(firstPort+int(portsUsed.Add(1))))
		listener, err := new(net.ListenConfig).Listen(tb.Context(), "tcp", address)
		if err == nil {
			must.OK(tb, listener.Close())
			addresses = append(addresses, address)
		} else if tries > n+100 {
			tb.Fatal(err)
		}
	}
	return addresses
}

// FreeAddressOn has a port of [FreeAddresses], for a process that may be in another network namespace.
func FreeAddressOn(tb testing.TB, ip string) string {
	tb.Helper()
	return ip + strings.TrimPrefix(FreeAddresses(tb, 1)[0], Loopback)
}

func listen(tb testing.TB) net.Listener {
	tb.Helper()
	listener, err := new(net.ListenConfig).Listen(tb.Context(), "tcp", Loopback+":0")
	must.OK(tb, err)
	return listener
}
