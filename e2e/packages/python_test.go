package packages

import (
	"cmp"
	"os"
	"path/filepath"
	"testing"

	"github.com/readback/readback/internal/testkit/must"
)

const pythonPackage = "../../packages/python"

func (s *site) python(t *testing.T) {
	s.work(t, folderOf(t, pythonPackage, "testdata/python"), cmp.Or(os.Getenv("PYTEST_PYTHON"), "python3"), "-S", "plain.py")
}

func (s *site) pythonInstalled(t *testing.T) {
	base := os.Getenv("OTEL_PYTHON")
	if base == "" {
		t.Fatal("set OTEL_PYTHON to a Python that has build, flit-core, mypy and OpenTelemetry")
	}
	source, agents := folderOf(t, pythonPackage), folderOf(t, "testdata/python")
	run(t, source, base, "-m", "mypy", "--strict", "--python-version=3.10", "readback")
	run(t, source, base, "-m", "build", "--no-isolation")
	run(t, agents, base, "-m", "venv", "--system-site-packages", "venv")
	python := filepath.Join(agents, "venv", "bin", "python")
	run(t, agents, python, "-m", "pip", "install", "--no-index", must.Get(filepath.Glob(source + "/dist/*.whl"))[0]+"[otel]")
	run(t, agents, python, "-m", "mypy", "--strict", "plain.py", "traced.py")
	s.work(t, agents, python, "plain.py")
	s.work(t, agents, python, "traced.py")
}
