package api

import (
	"bytes"
	"crypto/sha256"
	_ "embed" // the page and its style
	"encoding/base64"
	"encoding/json"
	"html/template"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/danielgtaylor/huma/v2"
	"github.com/gin-gonic/gin"
)

var (
	//go:embed reference.html
	referencePage string
	//go:embed reference.css
	referenceStyle string
)

// serveDescription offers the description and its page to anyone: they hold nothing of this server's own.
func (s *Server) serveDescription(engine *gin.Engine, served *huma.OpenAPI) {
	doc := sync.OnceValue(func() *huma.OpenAPI { return describe(served) })
	digest := sha256.Sum256([]byte(referenceStyle))
	policy := "default-src 'none'; frame-ancestors 'none'; style-src 'sha256-" + base64.StdEncoding.EncodeToString(digest[:]) + "'"
	serve := func(path, contentType string, render func() ([]byte, error)) {
		render = sync.OnceValues(render)
		engine.GET(path, func(c *gin.Context) {
			data, err := render()
			if err != nil {
				s.refuse(c, err)
				return
			}
			c.Header("Content-Security-Policy", policy)
			c.Header("X-Content-Type-Options", "nosniff")
			c.Data(http.StatusOK, contentType, data)
		})
	}
	serve("/openapi.json", jsonType, func() ([]byte, error) { return json.Marshal(doc()) })
	serve("/docs", "text/html; charset=utf-8", func() ([]byte, error) { return reference(doc()) })
}

func reference(doc *huma.OpenAPI) ([]byte, error) {
	page, err := template.New("").Funcs(template.FuncMap{
		"schemaName": func(ref string) string { return strings.TrimPrefix(ref, schemaPath) },
		"contains":   slices.Contains[[]string],
		"mapValues": func(s *huma.Schema) *huma.Schema {
			values, _ := s.AdditionalProperties.(*huma.Schema)
			return values
		},
	}).Parse(referencePage)
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	err = page.Execute(&out, map[string]any{
		"Info": doc.Info, "Operations": operations(doc), "Schemas": doc.Components.Schemas.Map(),
		"Style": template.CSS(referenceStyle), //nolint:gosec // our own file
	})
	return out.Bytes(), err
}

// operations lists a description's operations by path.
func operations(doc *huma.OpenAPI) (all []*huma.Operation) {
	for _, path := range slices.Sorted(maps.Keys(doc.Paths)) {
		item := doc.Paths[path]
		all = append(all, item.Get, item.Post, item.Put, item.Patch, item.Delete)
	}
	return slices.DeleteFunc(all, func(op *huma.Operation) bool { return op == nil })
}
