package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/url"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/ingest/otlp"
	"github.com/readback/readback/internal/engine/progress"
	"github.com/readback/readback/internal/present/terminal"
)

func importCommand() *cobra.Command {
	const short = "Load saved traces"
	return calling(&cobra.Command{
		Use: "import FILE...", Short: short, Args: arguments(1, math.MaxInt),
		Long: short + `: OTLP in JSON, JSON Lines or protobuf, or Tempo's, Jaeger's or Zipkin's JSON, plain or in gzip.
"-" is standard input. Loading a file again adds nothing.`,
	}, func(ctx context.Context, s session, paths []string) error {
		var failures error
		var loaded []rpc.Imported
		for _, path := range paths {
			result, err := importFile(ctx, s.API, path)
			if err == nil && result.Rejected > 0 {
				err = errors.New("not all of its spans were kept")
			}
			if err != nil {
				failures = errors.Join(failures, fmt.Errorf("%s: %w", path, err))
			}
			if result.File = path; result.Spans+result.Rejected > 0 {
				loaded = append(loaded, result)
			}
		}
		return errors.Join(failures, show(s.output, loaded, terminal.Imported))
	})
}

func importFile(ctx context.Context, remote client.API, path string) (result rpc.Imported, err error) {
	file, done, err := openInput(path)
	if err != nil {
		return result, errors.Unwrap(err) // the caller names the file
	}
	defer done()
	line := progress.OnTerminal(os.Stderr, "spans imported")
	defer line.End()
	line.Show(0, 0)
	return otlp.Import(ctx, remote.SendSpans, file, func(spans int) { line.Show(uint64(spans), 0) })
}

func traceCommand() *cobra.Command {
	return calling(&cobra.Command{Use: "trace ID", Short: "Show a trace's spans as a tree, with its tokens and cost", Args: arguments(1, 1)},
		func(ctx context.Context, s session, args []string) error {
			id := otlp.TraceIDOf(strings.TrimSpace(args[0]))
			trace, err := client.Get[rpc.Trace](ctx, s.API, "/v1/traces/"+url.PathEscape(id))
			if err != nil {
				return err
			}
			if len(trace.Spans) == 0 {
				return fmt.Errorf("trace %s has no spans that this token may read", id)
			}
			return show(s.output, trace, terminal.Trace)
		})
}
