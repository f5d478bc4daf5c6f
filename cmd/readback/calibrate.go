package main

import (
	"context"
	"fmt"
	"net/url"
	"os"

	"github.com/spf13/cobra"

	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/engine/progress"
	"github.com/readback/readback/internal/present/terminal"
	"github.com/readback/readback/promotion/negatives"
)

func calibrateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "calibrate CONTRACT", Short: "Test a contract by replaying its VERIFIED runs with the outcome made false", Args: arguments(1, 1),
		Long: `Test a contract by replaying its VERIFIED runs with the outcome made false. No source is read.

It exits 1 if a negative has got through this version of the contract, 2 if no replay had a definite verdict, and otherwise 0.`,
	}
	runs := cmd.Flags().Int("runs", negatives.CalibrationRuns, "how many of the newest VERIFIED runs to replay")
	return calling(cmd, func(ctx context.Context, s session, args []string) error {
		line := progress.OnTerminal(os.Stderr, "replaying runs")
		c, err := client.Post[rpc.Calibration](ctx, s.API, fmt.Sprintf("/v1/contracts/%s/calibrate?runs=%d", url.PathEscape(args[0]), *runs), nil)
		if line.End(); err != nil {
			return err
		}
		if err := show(s.output, c, terminal.Calibration); err != nil {
			return err
		}
		if c.Accepted > 0 {
			return exitRefuted
		}
		for _, k := range c.Kinds {
			if k.Caught > 0 {
				return nil
			}
		}
		return exitUnknown
	})
}
