package main

import (
	"fmt"
	"io"
	"os"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/readback/readback/internal/present/say"
	"github.com/readback/readback/internal/wire"
)

// output is where a command's result goes, and in which form.
type output struct {
	io.Writer
	json bool
}

func (o *output) register(cmd *cobra.Command) {
	o.Writer = os.Stdout
	cmd.Flags().BoolVar(&o.json, "json", false, "print JSON")
}

// show prints a value as JSON, or through its report.
func show[T any](o output, value T, report func(io.Writer, T)) error {
	if !o.json {
		report(o, value)
		return nil
	}
	data, err := wire.Marshal(value)
	if err != nil {
		return err
	}
	return o.indented(data)
}

func (o output) indented(data jsontext.Value) error {
	if err := data.Indent(jsontext.WithIndent("  ")); err != nil {
		return err
	}
	_, err := fmt.Fprintln(o, say.PlainJSON(string(data)))
	return err
}

func warn(format string, args ...any) {
	fmt.Fprintln(os.Stderr, "readback:", say.Plain(fmt.Sprintf(format, args...)))
}
