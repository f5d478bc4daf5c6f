package dashboards

import (
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"io/fs"
	"net/http"
	"sync"

	"github.com/readback/readback"
)

//go:embed static
var staticFiles embed.FS

// staticVersions has a digest of each static file, by name.
var staticVersions = sync.OnceValue(func() map[string]string {
	versions := map[string]string{}
	files, _ := fs.ReadDir(staticFiles, "static") // embedded files cannot fail to be read
	for _, file := range files {
		content, _ := staticFiles.ReadFile("static/" + file.Name())
		sum := sha256.Sum256(content)
		versions[file.Name()] = hex.EncodeToString(sum[:6])
	}
	return versions
})

// staticURL changes with the file's content, so browsers may keep the file for good.
func staticURL(name string) string { return "/static/" + name + "?v=" + staticVersions()[name] }

func serveStatic(w http.ResponseWriter, r *http.Request) error {
	name := r.PathValue("file")
	version, ok := staticVersions()[name]
	if !ok {
		return noSuchPage(w, r, readback.Token{})
	}
	// During an upgrade, another server's page may ask for a version that this one lacks.
	if r.FormValue("v") == version {
		w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
	}
	http.ServeFileFS(w, r, staticFiles, "static/"+name)
	return nil
}
