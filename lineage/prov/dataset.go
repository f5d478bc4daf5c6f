package prov

import (
	"cmp"
	"strings"
)

// DatasetNode names an OpenLineage dataset. One that a rung could read is that source's node.
func DatasetNode(namespace, name string) NodeID {
	if source, ok := sourceAt(namespace, name); ok {
		return source
	}
	if object, ok := StoredObjectNode(strings.TrimRight(namespace, "/") + "/" + strings.TrimLeft(name, "/")); ok {
		return object
	}
	return KindDataset.Node(namespaceEscapes.Replace(namespace) + "#" + name)
}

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

// objectSchemes gives the scheme by which each store of files is known. The others are those of Hadoop's clients, or add TLS.
var objectSchemes = map[string]string{
	"s3": "s3", "s3a": "s3", "s3n": "s3", "gs": "gs", "hdfs": "hdfs",
	"abfs": "abfss", "abfss": "abfss", "wasb": "wasbs", "wasbs": "wasbs",
}

// StoredObjectNode gives the dataset at an address such as s3://bucket/key, as OpenLineage's conventions name it.
// Producers differ in the slashes that they put around a key and leave in the namespace, so none of those count.
func StoredObjectNode(address string) (NodeID, bool) {
	scheme, rest, _ := strings.Cut(address, "://")
	host, name, _ := strings.Cut(rest, "/")
	if scheme = objectSchemes[scheme]; scheme == "" || host == "" {
		return "", false
	}
	if name = strings.Trim(name, "/"); scheme == "hdfs" {
		name = "/" + name
	}
	return KindDataset.Node(namespaceEscapes.Replace(scheme+"://"+host) + "#" + cmp.Or(name, "/")), true
}
