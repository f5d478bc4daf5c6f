package store

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
)

// A connector is [clickhouse.Open].
type connector func(*clickhouse.Options) (driver.Conn, error)

// The database engines under which tables are replicated. Shared is ClickHouse Cloud's.
const (
	replicatedDatabase = "Replicated"
	sharedDatabase     = "Shared"
)

// connectDatabase gives a connection that suits how the database is kept: on one server, or on replicas.
// It refuses whatever would leave rows on one server of several.
func connectDatabase(ctx context.Context, connect connector, options clickhouse.Options) (driver.Conn, error) {
	name, several := options.Auth.Database, len(options.Addr) > 1
	unnamed := options
	unnamed.Auth.Database = "" // naming one that does not exist fails the handshake
	conn, err := connect(&unnamed)
	if err != nil {
		return nil, err
	}
	defer conn.Close()

	// Asking first lets a user who may not create databases use one made for them.
	var engine string
	if err := conn.QueryRow(ctx, "SELECT any(engine) FROM system.databases WHERE name = ?", name).Scan(&engine); err != nil {
		return nil, err
	}
	replicated := engine == replicatedDatabase || engine == sharedDatabase
	switch {
	case several && engine == "":
		return nil, errors.New("it does not exist, and several hosts are named. " + howToReplicate(name))
	case several && !replicated:
		return nil, fmt.Errorf("several hosts are named, but its engine is %s, so each would hold other rows. Name one host, or use a new database. %s", engine, howToReplicate(name))
	case replicated && options.Protocol != clickhouse.Native:
		return nil, errors.New("it is replicated, and over HTTP a read may reach a replica that lags. Use a clickhouse:// address")
	case engine == "":
		err = createDatabase(ctx, conn, name)
	default:
		err = checkTables(ctx, conn, name, replicated)
	}
	if err != nil {
		return nil, err
	}
	if replicated {
		return openReplicas(ctx, connect, options, engine, conn)
	}
	return connect(&options)
}

func howToReplicate(name string) string {
	return "Create it for all replicas: CREATE DATABASE " + quoteName(name) +
		" ON CLUSTER your_cluster ENGINE = Replicated('/clickhouse/databases/{uuid}', '{shard}', '{replica}')"
}

func quoteName(name string) string {
	return "`" + strings.NewReplacer(`\`, `\\`, "`", "\\`").Replace(name) + "`"
}

// createDatabase leaves the choice to the operator on a server that is set up as a replica, as its address may be a load balancer's.
func createDatabase(ctx context.Context, conn driver.Conn, name string) error {
	var macros uint64
	if err := conn.QueryRow(ctx, "SELECT count() FROM system.macros WHERE macro = 'replica'").Scan(&macros); err != nil {
		return fmt.Errorf("it does not exist, and cannot be created: %w", err)
	}
	if macros > 0 {
		return fmt.Errorf("it does not exist, and the server is a replica in a cluster. %s. On ClickHouse Cloud, or to use this server alone, leave out all after the name", howToReplicate(name))
	}
	if err := conn.Exec(ctx, "CREATE DATABASE IF NOT EXISTS "+quoteName(name)); err != nil {
		return fmt.Errorf("creating it: %w", err)
	}
	return nil
}

// checkTables makes sure that the tables are replicated if the database is, and only then.
func checkTables(ctx context.Context, conn driver.Conn, name string, replicated bool) error {
	odd, err := collect(ctx, conn, column[string], `SELECT name FROM system.tables
		WHERE database = ? AND has(?, name) AND endsWith(engine, 'MergeTree') AND match(engine, '^(Replicated|Shared)') != ? ORDER BY name`,
		name, tableNames(), replicated)
	switch {
	case err != nil || len(odd) == 0:
		return err
	case replicated:
		return fmt.Errorf("it is replicated, but these tables are not, so each replica would hold other rows: %s. Use a new database", strings.Join(odd, ", "))
	}
	return fmt.Errorf("it is not replicated, but these tables are, so a read could miss rows: %s. Use a new database. %s", strings.Join(odd, ", "), howToReplicate(name))
}
