package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/readback/readback"
	"github.com/readback/readback/client"
)

func eraseCommand() *cobra.Command {
	const short = "Remove the content of finished runs for good, and keep their receipts"
	return calling(&cobra.Command{Use: "erase RUN...", Short: short, Long: short + "." + runArgument, Args: arguments(1, math.MaxInt)},
		func(ctx context.Context, s session, ids []string) (failures error) {
			for _, name := range ids {
				var run readback.Run
				id, err := s.ownID(ctx, name)
				if err == nil {
					run, err = client.Call[readback.Run](ctx, s.API, http.MethodDelete, client.RunPath(id, "/content"), nil)
				}
				if err == nil {
					err = show(s.output, run, func(w io.Writer, r readback.Run) { fmt.Fprintln(w, "Erased", r.ID) })
				}
				failures = errors.Join(failures, err)
			}
			return failures
		})
}
