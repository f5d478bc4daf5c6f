// Command cross type-checks a program and all that it imports for other platforms, from source and with cgo off.
//
// That finds what a platform lacks in seconds, where a build takes minutes. It does not assemble or link.
//
// Usage: cross PACKAGE TAGS GOOS_GOARCH...
package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

func main() {
	status := 0
	for _, platform := range os.Args[3:] {
		if err := check(os.Args[1], os.Args[2], platform); err != nil {
			fmt.Fprintf(os.Stderr, "%s does not compile for %s:\n%v\n", os.Args[1], platform, err)
			status = 1
		} else {
			fmt.Println(platform, "type-checks")
		}
	}
	os.Exit(status)
}

// listed is what `go list` says of a package.
type listed struct {
	ImportPath, Dir string
	Standard        bool
	GoFiles         []string
	ImportMap       map[string]string
}

// list gives a program's packages, each after those that it imports.
func list(program, tags, goos, goarch string) (all []listed, _ error) {
	cmd := exec.CommandContext(context.Background(), "go", "list", "-race=false", "-tags="+tags, "-deps", "-json=ImportPath,Dir,Standard,GoFiles,ImportMap", program)
	cmd.Env, cmd.Stderr = append(os.Environ(), "GOOS="+goos, "GOARCH="+goarch, "CGO_ENABLED=0"), os.Stderr
	output, err := cmd.Output()
	for decoder := json.NewDecoder(bytes.NewReader(output)); err == nil && decoder.More(); {
		all = append(all, listed{})
		err = decoder.Decode(&all[len(all)-1])
	}
	return all, err
}

type importer func(path string) *types.Package

func (i importer) Import(path string) (*types.Package, error) { return i(path), nil }

func check(program, tags, platform string) error {
	goos, goarch, _ := strings.Cut(platform, "_")
	packages, err := list(program, tags, goos, goarch)
	if err != nil {
		return err
	}
	var faults []error
	places, checked := token.NewFileSet(), map[string]*types.Package{"unsafe": types.Unsafe}
	for _, p := range packages {
		if checked[p.ImportPath] != nil {
			continue
		}
		var files []*ast.File
		for _, name := range p.GoFiles {
			file, err := parser.ParseFile(places, filepath.Join(p.Dir, name), nil, parser.SkipObjectResolution)
			if err != nil {
				return err
			}
			files = append(files, file)
		}
		config := types.Config{
			Sizes: types.SizesFor("gc", goarch), IgnoreFuncBodies: p.Standard, Error: func(err error) { faults = append(faults, err) },
			Importer: importer(func(path string) *types.Package { return checked[cmp.Or(p.ImportMap[path], path)] }),
		}
		checked[p.ImportPath], _ = config.Check(p.ImportPath, places, files, nil) // faults has the error
	}
	return errors.Join(faults...)
}
