package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/present/terminal"
)

func confirmCommand() *cobra.Command {
	var all bool
	var except rpc.Confirmation
	cmd := &cobra.Command{
		Use: "confirm", Short: "After a restore, list the suspended tokens and held promotions, or confirm them", Args: arguments(0, 0),
		Example: "  readback confirm\n  readback confirm --all --revoke leaked-token --retire payments.refund/1",
	}
	cmd.Flags().BoolVar(&all, "all", false, "confirm all that is listed, except what --revoke and --retire name")
	// Not StringSlice, which reads an empty value as no names: a shell variable that was never set would then except nothing.
	cmd.Flags().StringArrayVar(&except.Revoke, "revoke", nil, "a token that was revoked since the backup; repeat it for more")
	cmd.Flags().StringArrayVar(&except.Retire, "retire", nil, "a registration, as FAMILY/NUMBER, that has failed since the backup; repeat it for more")
	return calling(cmd, func(ctx context.Context, s session, _ []string) error {
		if !all {
			if len(except.Revoke)+len(except.Retire) > 0 {
				return errors.New("--revoke and --retire are exceptions to --all, which confirms the rest; add it")
			}
			return list(ctx, s, "/v1/unconfirmed", terminal.Unconfirmed)
		}
		confirmed, err := client.Post[rpc.Confirmed](ctx, s.API, "/v1/confirmations", except)
		if err != nil {
			return err
		}
		return show(s.output, confirmed, terminal.Confirmed)
	})
}
