package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/readback/readback/examples"
	"github.com/readback/readback/internal/present/terminal"
)

// written is what init made of a recipe.
type written struct {
	Files []string `json:"files"`
	// BaseURLs are by service, and Secrets say what each variable must hold.
	BaseURLs map[string]string `json:"base_urls"`
	Secrets  map[string]string `json:"secrets"`
	Next     []string          `json:"next"`
}

const secretVariable = "READBACK_SECRET_"

func initCommand() *cobra.Command {
	var out output
	var baseURLs []string
	var code codeFlags
	cmd := &cobra.Command{
		Use: "init [RECIPE]", Short: "Write a working recipe's contracts into this folder, or list the recipes", Args: arguments(0, 1),
		Example: "  readback init code --hook claude\n  readback init github\n  readback init refund --base-url https://pay.internal",
		RunE: func(cmd *cobra.Command, args []string) error {
			if handled, err := code.init(cmd.Context(), out, strings.ToLower(cmp.Or(args...))); handled {
				return err
			}
			if len(args) == 0 {
				return show(out, examples.Recipes(), terminal.Recipes)
			}
			recipe, err := examples.Find(args[0])
			if err != nil {
				return err
			}
			bases, err := byService(recipe, baseURLs)
			if err != nil {
				return err
			}
			files, err := recipe.Render(bases)
			if err != nil {
				return err
			}
			result := written{BaseURLs: map[string]string{}, Secrets: map[string]string{}, Next: recipe.Next}
			if result.Files, err = createAll(files); err != nil {
				return err
			}
			for _, s := range recipe.Services {
				result.BaseURLs[s.Name] = cmp.Or(bases[s.Name], s.URL)
			}
			for _, s := range recipe.Secrets {
				result.Secrets[secretVariable+s.Name] = s.Holds
			}
			return show(out, result, func(w io.Writer, r written) { terminal.Recipe(w, recipe, r.BaseURLs, r.Secrets) })
		},
	}
	cmd.Flags().StringArrayVar(&baseURLs, "base-url", nil, "the `URL` of the recipe's first service, or SERVICE=URL; may be repeated")
	code.register(cmd)
	out.register(cmd)
	return cmd
}

func byService(recipe examples.Recipe, baseURLs []string) (pairs, error) {
	var bases pairs
	if len(recipe.Services) == 0 && len(baseURLs) > 0 {
		return nil, fmt.Errorf("--base-url: %s reads no service", recipe.Name)
	}
	for _, text := range baseURLs {
		if name, _, named := strings.Cut(text, "="); !named || strings.Contains(name, "/") {
			text = recipe.Services[0].Name + "=" + text
		}
		if err := bases.Set(text); err != nil {
			return nil, fmt.Errorf("--base-url: %w", err)
		}
	}
	return bases, nil
}

// createAll writes every file or none, and replaces nothing.
func createAll(files []examples.File) (names []string, err error) {
	for _, file := range files {
		if err = createFile(file.Name, file.Text); err == nil {
			names = append(names, file.Name)
		} else if errors.Is(err, fs.ErrExist) {
			err = fmt.Errorf("%s exists already, so nothing was written; move it or use another folder", file.Name)
		}
		if err != nil {
			for _, name := range names {
				err = errors.Join(err, os.Remove(name))
			}
			return nil, err
		}
	}
	return names, nil
}
