package store

import "time"

// A slow machine must not look like a replica that hangs.
func init() { replicaPatience = time.Minute }

// A few spans are then moved in several steps.
func init() { moveStep = 100 }

// For the tests of replication.
var (
	OpenWith             = open
	WithReplicatedEngine = withReplicatedEngine
	TableNames           = tableNames
)
