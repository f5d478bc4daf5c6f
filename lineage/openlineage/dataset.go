package openlineage

import (
	"regexp"
	"slices"
	"strings"

	"github.com/readback/readback"
	"github.com/readback/readback/lineage/prov"
)

// maxName is the most bytes in a dataset's name or namespace, so that they fit a consumer's columns.
const maxName = 255

// marquezNamespace is the strictest rule that a consumer is known to have.
var marquezNamespace = regexp.MustCompile(`^[A-Za-z0-9:;=/_.@+-]+$`)

// inputs lists each dataset once. One that two sources read, or that is one of a source's several, has no version of its own.
func inputs(run *readback.Run, sources []readback.Evidence) (datasets []Dataset) {
	listed := map[Dataset]int{}
	for _, source := range sources {
		own := datasetsOf(run, source)
		for _, d := range own {
			if i, twice := listed[d]; twice {
				datasets[i] = d
				continue
			}
			listed[d] = len(datasets)
			if source.Resolved && source.Digest != "" && len(own) == 1 {
				d.Facets.Version = VersionFacet{standard("1-0-1", "DatasetVersionDatasetFacet"), source.Digest}
			}
			datasets = append(datasets, d)
		}
	}
	return datasets
}

func datasetsOf(run *readback.Run, source readback.Evidence) (datasets []Dataset) {
	for _, location := range slices.Concat([]string{source.Location}, source.Locations) {
		namespace, name := identity(location)
		if run.Withheld() || !marquezNamespace.MatchString(namespace) || max(len(namespace), len(name)) > maxName {
			namespace, name = Namespace, run.Contract+"/"+source.Name
			name = name[:min(len(name), maxName)] // both parts are ASCII
		}
		if d := (Dataset{Namespace: namespace, Name: name}); !slices.Contains(datasets, d) {
			datasets = append(datasets, d)
		}
	}
	return datasets
}

// identity is the inverse of [prov.DatasetNode]. It gives nothing for a location that names no place.
func identity(location string) (namespace, name string) {
	bare := prov.BareLocation(storable(location))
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
