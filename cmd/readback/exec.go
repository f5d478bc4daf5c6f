package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/datadir"
	"github.com/readback/readback/internal/launch"
	"github.com/readback/readback/internal/sandbox"
	"github.com/readback/readback/internal/service/authority"
)

const execWait = 24 * time.Hour

func execCommand() *cobra.Command {
	var flags openingFlags
	var unconfined bool
	var cmd *cobra.Command
	cmd = calling(&cobra.Command{
		Use: "exec CONTRACT [flags] -- COMMAND [ARGUMENT...]", Short: "Run a program as an agent, and exit with the verdict",
		Long: `Run a program as an agent, and exit with the verdict.

Exit status 0 is taken for done and any other for failed, and the claim is marked as inferred.
To say how its work ended, the program writes done, failed or unknown to the file $READBACK_STATUS_FILE.
If the contract has attempts, a program that is refuted is run again, with the reason in $READBACK_FEEDBACK.`,
		Example: "  readback exec refund --key ticket-881 --param order=A-17 --param cents=1200 -- python refund.py",
		Args: func(cmd *cobra.Command, args []string) error {
			if cmd.ArgsLenAtDash() != 1 || len(args) < 2 {
				return fmt.Errorf("name one contract, then -- and the command; usage: %s", cmd.UseLine())
			}
			return nil
		},
	}, func(ctx context.Context, s session, args []string) error {
		s.Writer = os.Stderr // standard output is the command's
		program, err := launch.Prepare(ctx, s.API, args[1:])
		if err != nil {
			return err
		}
		defer program.Close()
		if !unconfined {
			if err := hideData(program, cmd.Flag("data").Value.String()); err != nil {
				return err
			}
		}
		run, err := flags.open(ctx, s, args[0])
		if err != nil {
			return err
		}
		if !run.AwaitsClaim() {
			warn("run %s is already %s, so the command is not run again; new work needs a new --key", run.ID, run.State)
		}
		judged, err := workUntilFinal(ctx, s, program, run)
		if err != nil {
			return err
		}
		// The agent shares standard error, so it gets an agent's view whatever the token.
		err = showOutcome(s, authority.View(readback.Token{Role: readback.RoleAgent}, judged), execWait)
		if err != nil && !s.json {
			warn("a reviewer sees what was read with `readback why %s`", run.ID)
		}
		return err
	})
	flags.register(cmd)
	cmd.Flags().BoolVar(&unconfined, "unconfined", false, "do not hide the local data folders, as a command that needs sudo cannot run in the sandbox")
	return cmd
}

// hideData hides the named folder and every other that a local server is known to use, as each has an admin token and a signing key.
func hideData(program *launch.Program, named string) error {
	err := program.Hide(append(datadir.Known(), named)...)
	if errors.Is(err, sandbox.ErrUnavailable) {
		warn("the command can read the local data folder, as %v", err)
		return nil
	}
	return err
}

// workUntilFinal runs the program for each attempt that the run takes and the program is willing to make, and gives the last verdict.
func workUntilFinal(ctx context.Context, s session, program *launch.Program, run readback.Run) (judged readback.Run, err error) {
	for willing := run.AwaitsClaim(); ; {
		if willing {
			// A signal ends the command, and what came of its work is still to be found out.
			ctx = context.WithoutCancel(ctx)
			if willing, err = program.Work(ctx, run, warn); err != nil {
				return judged, fmt.Errorf("run %s: %w", run.ID, err)
			}
		}
		waiting, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
		judged, err = launch.Verdict(waiting, s.API, run.ID, execWait)
		stop()
		switch {
		case err != nil:
			return judged, fmt.Errorf("waiting for the verdict of run %s: %w", run.ID, err)
		case !willing || !judged.TakesClaim(time.Now()):
			return judged, nil
		}
		warn("attempt %d of %d was REFUTED, so the command is run again", judged.Attempt(), judged.Attempts.Allowed)
	}
}
