package contract_test

import (
	"bytes"
	"encoding/json"
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"go.yaml.in/yaml/v3"

	"github.com/readback/readback/verifiers/rungs"
)

func loadSchema(t *testing.T) ([]byte, *jsonschema.Resolved) {
	t.Helper()
	text, err := rungs.Format.Schema()
	if err != nil {
		t.Fatal(err)
	}
	var schema jsonschema.Schema
	if err := json.Unmarshal(text, &schema); err != nil {
		t.Fatal(err)
	}
	resolved, err := schema.Resolve(nil)
	if err != nil {
		t.Fatal(err)
	}
	return text, resolved
}

func validate(schema *jsonschema.Resolved, text string) error {
	var document any
	if err := yaml.Unmarshal([]byte(text), &document); err != nil {
		return err
	}
	return schema.Validate(document)
}

func TestSchemaIsCurrentAndDescribed(t *testing.T) {
	text, resolved := loadSchema(t)
	if committed, _ := os.ReadFile("../docs/contract.schema.json"); !bytes.Equal(committed, text) {
		t.Error("the schema has changed; run: go run ./cmd/readback contracts schema > docs/contract.schema.json")
	}
	root := resolved.Schema()
	root.Definitions["contract"] = root
	for name, definition := range root.Definitions {
		for key, property := range definition.Properties {
			if property.Description == "" {
				t.Errorf("%s.%s has no about tag", name, key)
			}
		}
	}
}

func TestSchemaAdmitsEveryPublishedContract(t *testing.T) {
	_, schema := loadSchema(t)
	block, whole := regexp.MustCompile("(?s)```yaml\n(.*?)```"), regexp.MustCompile(`(?ms)^name:.*^sources:`)
	repository, checked := os.DirFS(".."), 0
	for _, pattern := range []string{"README.md", "docs/*.md", "docs/*/*.md", "examples/*.yaml", "examples/*/*.yaml"} {
		files, _ := fs.Glob(repository, pattern)
		for _, file := range files {
			data, err := fs.ReadFile(repository, file)
			if err != nil {
				t.Fatal(err)
			}
			texts := block.FindAllStringSubmatch(string(data), -1)
			if path.Ext(file) == ".yaml" {
				texts = [][]string{{"", string(data)}}
			}
			for _, match := range texts {
				text := match[1]
				if strings.HasPrefix(text, "sources:") {
					if text = "name: excerpt\n" + text; !strings.Contains(text, "\nchecks:") {
						text += "checks: []\n"
					}
				}
				if !whole.MatchString(text) {
					continue
				}
				checked++
				if err := validate(schema, text); err != nil {
					t.Errorf("%s: %v", file, err)
				}
			}
		}
	}
	if checked < 5 {
		t.Errorf("found only %d contracts", checked)
	}
}

func TestSchemaAndParseRefuseAlike(t *testing.T) {
	_, schema := loadSchema(t)
	const api = "http: {url: 'https://a.example'}"
	for source, valid := range map[string]bool{
		api: true,
		api + ", require: has(body.id), rate: 5/s, fallback: [{" + api + ", require: []}]": true,
		"allow_empty: true":                             false,
		api + ", colour: red":                           false,
		api + ", fallback: [{}]":                        false,
		api + ", fallback: [{" + api + ", key: item}]":  false,
		"http: {url: 'https://a.example', oauth2: {}}":  false,
		"http: {url: 'https://a.example', headers: []}": false,
	} {
		text := "name: a\nsources: {s: {" + source + "}}\nchecks: [{name: c, expect: s.ok}]"
		_, parseErr := rungs.Format.Parse("", []byte(text))
		if schemaErr := validate(schema, text); (parseErr == nil) != valid || (schemaErr == nil) != valid {
			t.Errorf("%s\nParse: %v\nschema: %v", source, parseErr, schemaErr)
		}
	}
}
