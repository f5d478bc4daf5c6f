package main

import (
	"context"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/readback/readback"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/record"
)

// A session is a command's connection to a server, with its output.
type session struct {
	client.API
	output
}

// calling gives cmd the flags to reach a server, and runs it with a session.
func calling(cmd *cobra.Command, run func(ctx context.Context, s session, args []string) error) *cobra.Command {
	var t target
	var s session
	t.register(cmd)
	s.register(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if s.API, err = t.connect(); err != nil {
			return err
		}
		return run(cmd.Context(), s, args)
	}
	return cmd
}

// list fetches something and shows it.
func list[T any](ctx context.Context, s session, path string, report func(io.Writer, T)) error {
	value, err := client.Get[T](ctx, s.API, path)
	if err != nil {
		return err
	}
	return show(s.output, value, report)
}

// ownID is [runID] for a call that changes a run, which takes only the run's own id.
func (s session) ownID(ctx context.Context, argument string) (readback.RunID, error) {
	if id := runID(argument); string(id) == argument {
		return id, nil
	}
	run, err := s.Run(ctx, runID(argument), 0)
	return run.ID, err
}

// runID reads a RUN argument: an id, or CONTRACT/KEY.
func runID(argument string) readback.RunID {
	if contract, key, named := strings.Cut(argument, "/"); named {
		return record.IDOf(contract, key)
	}
	return readback.RunID(argument)
}
