package packages

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/testkit/npm"
)

const typeScriptPackage = "../../packages/typescript"

var (
	compiler = []string{"typescript@7.1.2", "@types/node@22.20.8"}
	install  = strings.Fields("npm install --prefix . --ignore-scripts --no-audit --no-fund")
	compile  = strings.Fields("node node_modules/typescript/bin/tsc --ignoreConfig --strict --skipLibCheck --target es2022 --module nodenext --types node")
)

// typeScriptSource leaves out what a build in the checkout may have left there.
func typeScriptSource(t *testing.T) string {
	dir := t.TempDir()
	must.OK(t, os.CopyFS(filepath.Join(dir, "src"), os.DirFS(typeScriptPackage+"/src")))
	for _, file := range []string{"package.json", "tsconfig.json"} {
		must.OK(t, os.WriteFile(filepath.Join(dir, file), must.Get(os.ReadFile(filepath.Join(typeScriptPackage, file))), 0o600))
	}
	return dir
}

func (s *site) typeScript(t *testing.T) {
	dir := typeScriptSource(t)
	must.OK(t, os.CopyFS(dir, os.DirFS("testdata/typescript")))
	must.OK(t, os.Symlink(filepath.Join(npm.Install(t, compiler...), "node_modules"), filepath.Join(dir, "node_modules")))
	run(t, dir, slices.Concat(compile, []string{"--declaration", "--outDir", "dist", "src/index.ts"})...)
	run(t, dir, slices.Concat(compile, []string{"plain.mts"})...)
	s.work(t, dir, "node", "plain.mjs")
}

func (s *site) typeScriptInstalled(t *testing.T) {
	source := typeScriptSource(t)
	run(t, source, install...)
	run(t, source, "npm", "pack")
	tarball := must.Get(filepath.Glob(source + "/*.tgz"))[0]
	for name, version := range map[string]string{"OpenTelemetry 2": "0.219.0", "OpenTelemetry 3": "0.302.0"} {
		t.Run(name, func(t *testing.T) {
			agents := folderOf(t, "testdata/typescript")
			run(t, agents, slices.Concat(install, compiler, []string{
				"@opentelemetry/sdk-node@" + version, "ai@7.0.185", "@ai-sdk/otel@1.0.185", "@ai-sdk/openai-compatible@3.0.103", "zod@4.6.7",
			})...)
			run(t, agents, slices.Concat(install, []string{tarball})...)
			run(t, agents, slices.Concat(compile, []string{"plain.mts", "traced.mts"})...)
			s.work(t, agents, "node", "plain.mjs")
			s.work(t, agents, "node", "traced.mjs")
		})
	}
}
