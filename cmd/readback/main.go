// Command readback runs the server, and talks to it.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/engine"
	"github.com/readback/readback/internal/present/say"
	"github.com/readback/readback/internal/secrets/certs"
	"github.com/readback/readback/internal/system"
)

// exitStatus ends a command that has already said all there is to say.
type exitStatus int

const (
	exitRefuted exitStatus = 1
	exitUnknown exitStatus = 2
	exitError   exitStatus = 3
)

func (e exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

// exitWith turns a verdict into an exit status. No verdict yet is as good as UNKNOWN.
func exitWith(verdict *readback.Verdict) error {
	switch {
	case verdict == nil || *verdict == readback.Unknown:
		return exitUnknown
	case *verdict == readback.Refuted:
		return exitRefuted
	}
	return nil
}

func main() {
	engine.RunIfChild()
	os.Exit(run())
}

func run() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal kills
	err := rootCommand().ExecuteContext(ctx)
	if status, ok := errors.AsType[exitStatus](err); ok || err == nil {
		return int(status)
	}
	fmt.Fprint(os.Stderr, "readback: ")
	for line := range strings.Lines(certs.Explain(err).Error()) {
		fmt.Fprintln(os.Stderr, say.Plain(strings.TrimSuffix(strings.ReplaceAll(line, "\t", "  "), "\n")))
	}
	return int(exitError)
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "readback",
		Short: "Find out whether an agent's \"done\" is true",
		Long: `Readback finds out whether an agent's "done" is true. Start with "readback demo".

Every flag but a run's --key has a variable: --nats-listen is READBACK_NATS_LISTEN.
A command that gives a verdict exits 0 for VERIFIED, 1 for REFUTED, 2 for UNKNOWN and 3 for an error.`,
		SilenceUsage: true, SilenceErrors: true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error { return settleFlags(cmd.Flags()) },
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
	})
	group(root, "Run Readback", demoCommand(), serveCommand(), doctorCommand(), workerCommand(), natsConfigCommand(), tokensCommand(), connectionsCommand(), notifyCommand(), eraseCommand(),
		backupCommand(), restoreCommand(), confirmCommand())
	group(root, "Write contracts", initCommand(), draftCommand(), teachCommand(), checkCommand(), discoverCommand(), contractsCommand(), calibrateCommand(), loginCommand(), loginsCommand())
	group(root, "Act as an agent", openCommand(), claimCommand(), execCommand(), mcpCommand())
	group(root, "Check a coding agent", hookCommand(), ciCommand())
	group(root, "Review", runsCommand(), exportCommand(), sqlCommand(), whyCommand(), evidenceCommand(), lineageCommand(), affectedCommand(), reviewCommand(), labelsCommand(), workflowCommand())
	group(root, "Monitor", monitorsCommand())
	group(root, "Read traces", importCommand(), traceCommand())
	group(root, "Promote", registerCommand(), familiesCommand(), gateCommand())
	group(root, "Plan a budget", planCommand(), boundCommand())
	group(root, "Check receipts", receiptCommand(), packCommand(), keyCommand(), verifyCommand())
	group(root, "Audit the log", checkpointCommand(), logCommand(), auditCommand())
	root.Version = version()
	root.InitDefaultCompletionCmd()
	refuseUnknown(root)
	if system.Windows {
		refuseServerCommands(root)
	}
	complete(root)
	return root
}

func group(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
	for _, c := range commands {
		c.GroupID = title
		root.AddCommand(c)
	}
}

// perRun marks a flag that has no variable. A key left in the environment would give new work an old run's verdict.
const perRun = "per-run"

// settleFlags fills the flags from their variables. An empty value is usually a
// shell variable that was never set, so it is refused and not taken for the default.
func settleFlags(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(f *pflag.Flag) {
		name := "READBACK_" + strings.ToUpper(strings.ReplaceAll(f.Name, "-", "_"))
		switch value, set := os.LookupEnv(name); {
		case f.Changed && f.Value.Type() == "string" && strings.TrimSpace(f.Value.String()) == "":
			err = errors.Join(err, fmt.Errorf("--%s is empty; give it a value or leave it out", f.Name))
		case f.Changed || f.Annotations[perRun] != nil:
		case strings.TrimSpace(value) != "":
			if setErr := flags.Set(f.Name, value); setErr != nil {
				err = errors.Join(err, fmt.Errorf("%s: %w", name, setErr))
			}
		case set && f.Name == "token": // whose default is the admin's
			err = errors.Join(err, fmt.Errorf("%s is empty; give it a token or unset it", name))
		}
	})
	return err
}

// arguments accepts from least to most arguments, and otherwise shows how the command is used.
func arguments(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return fmt.Errorf("an argument is missing; usage: %s", cmd.UseLine())
		case len(args) > most && cmd.Flags().Changed("wait"):
			return fmt.Errorf("unexpected argument %q; if it is how long to wait, write --wait=%s", args[len(args)-1], args[len(args)-1])
		case len(args) > most:
			return fmt.Errorf("unexpected argument %q; usage: %s", args[most], cmd.UseLine())
		}
		return nil
	}
}
