package openlineage_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/server"
	"github.com/readback/readback/internal/testkit"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/testkit/servertest"
	"github.com/readback/readback/lineage/openlineage"
)

func TestMain(m *testing.M) { testkit.Main(m) }

// published reads the OpenLineage project's own files that match a pattern, if they are at hand.
func published(t *testing.T, pattern string) (files [][]byte) {
	t.Helper()
	paths, _ := filepath.Glob("../../../shared/data/openlineage/" + pattern)
	for _, name := range paths {
		data, err := os.ReadFile(name)
		must.OK(t, err)
		files = append(files, data)
	}
	return files
}

// baseFacet stands in for the part of the core schema that Readback's facet refers to.
const baseFacet = `{"$id": "https://openlineage.io/spec/2-0-2/OpenLineage.json", "$defs": {"RunFacet": {"required": ["_producer", "_schemaURL"]}}}`

// required has the members that a consumer needs in each sort of object, by the name of its schema.
var required = map[string]string{
	"RunEvent": "eventTime eventType producer run.runId job.namespace job.name", "ParentRunFacet": "_producer run.runId job.namespace job.name",
	"TagsRunFacet": "_producer tags", "TestRunFacet": "_producer tests", "DatasetVersionDatasetFacet": "_producer datasetVersion",
	"JobTypeJobFacet": "_producer processingType integration",
}

func hasRequired(schemaURL string, object map[string]any) error {
	members, known := required[path.Base(schemaURL)]
	if !known && schemaURL != openlineage.FacetSchema {
		return fmt.Errorf("the schema %s is not known", schemaURL)
	}
	for member := range strings.FieldsSeq(members) {
		var value any = object
		for name := range strings.SplitSeq(member, ".") {
			within, _ := value.(map[string]any)
			value = within[name]
		}
		if value == nil || value == "" {
			return fmt.Errorf("%v lacks %s", object, member)
		}
	}
	return nil
}

// validator holds an event to the core schema, each facet to the schema that it names, and names to Marquez's rules.
// Without the published schemas, only Readback's facet has one, and the rest is held to [required].
func validator(t *testing.T) func(event []byte) error {
	own, err := os.ReadFile("../../docs/openlineage-facet.schema.json")
	must.OK(t, err)
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	standard := append(published(t, "schema/facets/*.json"), published(t, "schema/*.json")...)
	if len(standard) == 0 {
		t.Log("OpenLineage's schemas are not in ../shared/data/openlineage")
		standard = [][]byte{[]byte(baseFacet)}
	}
	for _, text := range append(standard, own) {
		schema, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
		must.OK(t, err)
		must.OK(t, compiler.AddResource(schema.(map[string]any)["$id"].(string), schema))
	}
	namespace := regexp.MustCompile(`^[a-zA-Z0-9:;=/_.@+-]{1,1000}$`)
	var walk func(value any) error
	walk = func(value any) (err error) {
		var parts []any
		switch v := value.(type) {
		case string:
			if strings.Contains(v, "\x00") {
				return fmt.Errorf("%q has a NUL", v)
			}
		case []any:
			parts = v
		case map[string]any:
			for key, part := range v {
				text, _ := part.(string)
				switch parts = append(parts, part); key {
				case "schemaURL", "_schemaURL":
					if err := hasRequired(text, v); err != nil {
						return err
					}
					if len(standard) == 1 && text != openlineage.FacetSchema {
						continue
					}
					schema, err := compiler.Compile(text)
					if err == nil {
						err = schema.Validate(v)
					}
					if err != nil {
						return err
					}
				case "namespace":
					if !namespace.MatchString(text) || v["name"] == "" {
						return fmt.Errorf("by its rules, Marquez would refuse %q, %q", text, v["name"])
					}
				case "job":
					if strings.Contains(part.(map[string]any)["namespace"].(string), ":") {
						return fmt.Errorf("a colon in the namespace of %v", part)
					}
				}
			}
		}
		for _, part := range parts {
			if err := walk(part); err != nil {
				return err
			}
		}
		return nil
	}
	return func(event []byte) error {
		value, err := jsonschema.UnmarshalJSON(bytes.NewReader(event))
		if err != nil {
			return err
		}
		return walk(value)
	}
}

func decode(t *testing.T, line []byte) (e openlineage.Event) {
	t.Helper()
	must.OK(t, json.Unmarshal(line, &e))
	return e
}

// A shop's contract reads a site whose answer is the run's param: good, bad, or anything else for a refusal.
type shop struct {
	*servertest.Server
	site string
}

const shopContract = `
name: %s
sensitive: %t
params: {answer: string}
settle: 0s
within: 1ms
sources:
  state: {http: {url: "%s/state{?answer}"}}
checks:
  - {name: it is good, expect: "state.answer == 'good'"}
forbid: [charge]
effects: optional
`

func newShop(t *testing.T, options ...func(*server.Config)) shop {
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer := r.URL.Query().Get("answer")
		w.Header().Set("Content-Type", "application/json")
		if answer != "good" && answer != "bad" {
			w.WriteHeader(http.StatusUnauthorized)
		}
		_ = json.NewEncoder(w).Encode(map[string]string{"answer": answer})
	}))
	t.Cleanup(site.Close)
	s := shop{servertest.Start(t, options...), site.URL}
	s.Apply(t, fmt.Appendf(nil, shopContract, "order", false, site.URL))
	return s
}

func opening(key, answer string) readback.Opening {
	return readback.Opening{Contract: "order", Key: key, Params: fmt.Appendf(nil, `{"answer":%q}`, answer), Versions: readback.Versions{"model": "m1"}}
}

func (s shop) finish(t *testing.T, o readback.Opening) readback.Run {
	t.Helper()
	run, err := s.Admin.Claim(t.Context(), readback.ClaimRequest{Opening: o, Status: readback.StatusDone}, 0)
	must.OK(t, err)
	return s.Finished(t, run.ID)
}
