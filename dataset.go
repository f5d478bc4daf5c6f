package readback

import "strings"

// sourceAt gives the source that a dataset is, if the dataset is somewhere that a rung reads.
func sourceAt(namespace, name string) (NodeID, bool) {
	scheme, _, isURL := strings.Cut(namespace, "://")
	path := strings.HasPrefix(name, "/")
	switch {
	case path && (namespace == "file" || namespace == "file://"):
		return SourceNode(name), true
	case !isURL:
	case scheme == "http", scheme == "https",
		// A table's name has no slash in front, and a SQL source is a whole database.
		path && (scheme == "postgres" || scheme == "postgresql" || scheme == "clickhouse"):
		return SourceNode(strings.TrimSuffix(namespace, "/") + "/" + strings.TrimPrefix(name, "/")), true
	}
	return "", false
}

// StoredObjectNode gives the dataset at an address such as s3://bucket/key, as OpenLineage's conventions name it.
func StoredObjectNode(address string) (NodeID, bool) {
	scheme, rest, _ := strings.Cut(address, "://")
	host, name, _ := strings.Cut(rest, "/")
	if host == "" || name == "" {
		return "", false
	}
	switch scheme {
	case "s3", "gs":
		return DatasetNode(scheme+"://"+host, name), true
	case "hdfs":
		return DatasetNode(scheme+"://"+host, "/"+name), true
	}
	return "", false
}
