package lineage

// For the tests of replication.
var (
	OpenWith             = open
	WithReplicatedEngine = withReplicatedEngine
	TableNames           = tableNames
)
