package openlineage

import (
	"regexp"
	"slices"
	"strings"

	"github.com/readback/readback"
)

// maxName is the most bytes in a dataset's name or namespace, so that they fit a consumer's columns.
const maxName = 255

// marquezNamespace is the strictest rule that a consumer is known to have.
var marquezNamespace = regexp.MustCompile(`^[A-Za-z0-9:;=/_.@+-]+$`)

// inputs lists each dataset once. One that two sources read has no single version.
func inputs(run *readback.Run, sources []readback.Evidence) (datasets []Dataset) {
	for _, source := range sources {
		namespace, name := identity(source.Location)
		if run.Withheld() || !marquezNamespace.MatchString(namespace) || max(len(namespace), len(name)) > maxName {
			namespace, name = Namespace, run.Contract+"/"+source.Name
			name = name[:min(len(name), maxName)] // both parts are ASCII
		}
		d := Dataset{Namespace: namespace, Name: name}
		if i := slices.IndexFunc(datasets, func(o Dataset) bool { return o.Namespace == namespace && o.Name == name }); i >= 0 {
			datasets[i] = d
			continue
		}
		if source.Resolved && source.Digest != "" {
			d.Facets.Version = VersionFacet{standard("1-0-1", "DatasetVersionDatasetFacet"), source.Digest}
		}
		datasets = append(datasets, d)
	}
	return datasets
}

// identity is the inverse of [readback.DatasetNode]. It gives nothing for a location that names no place.
func identity(location string) (namespace, name string) {
	_, bare := readback.SourceNode(storable(location)).Split()
	if strings.HasPrefix(bare, "/") {
		return "file", bare
	}
	scheme, rest, isURL := strings.Cut(bare, "://")
	if !isURL {
		return "", ""
	}
	host, path, _ := strings.Cut(rest, "/")
	return scheme + "://" + host, "/" + path
}
