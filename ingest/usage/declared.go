package usage

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/readback/readback"
)

// declaredModels gives the versions whose names say that they are models, such as model and planner_model.
func declaredModels(versions readback.Versions) (models []string) {
	for name, version := range versions {
		if strings.Contains(strings.ToLower(name), "model") {
			models = append(models, version)
		}
	}
	return models
}

func undeclared(called string, declared []string) bool {
	return called != "" && len(declared) > 0 && !slices.ContainsFunc(declared, func(d string) bool { return sameModel(called, d) })
}

var snapshot = regexp.MustCompile(`[-@](\d{4}-\d\d-\d\d|\d{8}|\d{3,4})$`)

// sameModel takes an alias for any of its snapshots, but never one snapshot for another. A provider's prefix is passed over.
func sameModel(a, b string) bool {
	a, b = path.Base(strings.ToLower(a)), path.Base(strings.ToLower(b))
	a, b = strings.TrimSuffix(a, "-latest"), strings.TrimSuffix(b, "-latest")
	return a == b || snapshot.ReplaceAllString(a, "") == b || a == snapshot.ReplaceAllString(b, "")
}
