// Command mutants shows that the tests notice unsafe edits. It lays each edit of
// mutants.yaml over the module in the current folder, and runs the tests that it names.
//
//	scripts/mutants [-v] [name...]
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
)

func main() {
	verbose := flag.Bool("v", false, "show how each test failed")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	mutants, err := choose(flag.Args())
	root, rootErr := os.Getwd()
	if err = errors.Join(err, rootErr); err == nil {
		err = tryAll(ctx, os.Stdout, root, mutants, *verbose)
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "mutants:", err)
		os.Exit(1)
	}
}

func choose(names []string) (chosen []mutant, _ error) {
	all, err := readCatalog()
	if err != nil || len(names) == 0 {
		return all, err
	}
	for _, name := range names {
		i := slices.IndexFunc(all, func(m mutant) bool { return m.Name == name })
		if i < 0 {
			return nil, fmt.Errorf("there is no mutant %q in internal/testkit/mutants/mutants.yaml", name)
		}
		chosen = append(chosen, all[i])
	}
	return chosen, nil
}

// testsOf gives every test of a package that some mutant names, or none if one needs them all.
func testsOf(pkg string, mutants []mutant) (tests []string) {
	for _, m := range mutants {
		if m.Package != pkg {
			continue
		}
		if len(m.Tests) == 0 {
			return nil
		}
		tests = append(tests, m.Tests...)
	}
	slices.Sort(tests)
	return slices.Compact(tests)
}

func tryAll(ctx context.Context, out io.Writer, root string, mutants []mutant, verbose bool) error {
	unmutated := map[string]error{}
	caught := 0
	for _, m := range mutants {
		err, checked := unmutated[m.Package]
		if !checked {
			err = checkUnmutated(ctx, root, m.Package, testsOf(m.Package, mutants))
			unmutated[m.Package] = err
		}
		var o outcome
		if err == nil {
			o, err = m.try(ctx, root)
		}
		result, detail := "SURVIVED", m.Package
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err != nil:
			result, detail = "ERROR", err.Error()
		case len(o.failed) > 0:
			caught++
			if result, detail = "caught", m.Package+": "+strings.Join(o.failed, ", "); verbose {
				detail += "\n" + o.output
			}
		}
		if _, err := fmt.Fprintf(out, "%-8s  %-36s  %s\n", result, m.Name, detail); err != nil {
			return err
		}
	}
	if caught < len(mutants) {
		return fmt.Errorf("only %d of %d were caught", caught, len(mutants))
	}
	_, err := fmt.Fprintf(out, "all %d were caught\n", caught)
	return err
}
