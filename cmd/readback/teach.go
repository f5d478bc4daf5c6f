package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/readback/readback/contract"
	"github.com/readback/readback/internal/authoring/teach"
	"github.com/readback/readback/internal/present/say"
	"github.com/readback/readback/internal/present/terminal"
	"github.com/readback/readback/verifiers"
)

func teachCommand() *cobra.Command {
	var out output
	var flags draftFlags
	var lesson teach.Lesson
	cmd := &cobra.Command{
		Use: "teach URL|FILE [-- COMMAND...]", Short: "Learn a contract from seeing its task done once", Args: oneThenCommand,
		Long: `Learn a contract from seeing its task done once.

It reads the address, or the sources in the file, and waits while you or COMMAND do the task with the given params.
It reads again, prints a contract, and says on standard error what that catches and misses. It exits 1 if a negative was not refuted.`,
		Example: "  readback teach https://pay.example/v1/refunds --header \"Authorization: Bearer $KEY\" \\\n    --name refund --param order=A-17 --param cents=1200 > refund.yaml",
		RunE: func(cmd *cobra.Command, args []string) error {
			read, done, err := flags.reader(cmd, args[0])
			if err != nil {
				return err
			}
			defer done()
			lesson.Params = flags.params
			learned, err := teach.Teach(cmd.Context(), lesson, read, func(ctx context.Context, before teach.Reading) error {
				for _, e := range before.Evidence {
					fmt.Fprintf(os.Stderr, "Read %s of %s.\n", say.Count(e.Items, "item"), e.Name)
				}
				return doTask(ctx, args[1:], flags.params)
			})
			if err != nil {
				return err
			}
			err = show(out, learned, func(w io.Writer, l teach.Learned) {
				_, _ = io.WriteString(w, l.Contract)
				terminal.Learned(os.Stderr, l)
			})
			if err == nil && !learned.Sound() {
				return exitRefuted
			}
			return err
		},
	}
	cmd.Flags().StringVar(&lesson.Name, "name", "", "the contract's name (default: its source's)")
	cmd.Flags().DurationVar(&lesson.Within, "within", teach.DefaultWithin, "how long the source may take to show the work")
	flags.register(cmd, "a value that the task is done with; choose one that no other field would have")
	out.register(cmd)
	return cmd
}

func (f *draftFlags) reader(cmd *cobra.Command, subject string) (_ teach.Reader, done func(), _ error) {
	if strings.Contains(subject, "://") || strings.HasPrefix(subject, "${") {
		drafter, err := f.open(subject)
		if err != nil {
			return nil, nil, err
		}
		return teach.FromAddress(drafter, f.config.Addresses), drafter.Close, nil
	}
	if slices.ContainsFunc([]string{"header", "aws", "items", "page", "login", "origin"}, cmd.Flags().Changed) {
		return nil, nil, errors.New("a file says itself how its sources are read, so it takes only --param; an address starts with https:// or http://")
	}
	text, err := readWhole(subject, contract.MaxSize)
	if err != nil {
		return nil, nil, err
	}
	verifier := verifiers.New(f.config)
	read, err := teach.FromFile(verifier, f.config.Addresses, text, f.params)
	if err != nil {
		verifier.Close()
		return nil, nil, fmt.Errorf("%s: %w", subject, err)
	}
	return read, verifier.Close, nil
}

// oneThenCommand accepts one argument, and a command after "--".
func oneThenCommand(cmd *cobra.Command, args []string) error {
	if dash := cmd.ArgsLenAtDash(); dash > 0 {
		args = args[:dash]
	}
	return arguments(1, 1)(cmd, args)
}

// doTask runs a command or, with none, waits until a person has done the work.
func doTask(ctx context.Context, command []string, params pairs) error {
	if len(command) == 0 {
		fmt.Fprintln(os.Stderr, say.Plain(say.DoTheTask(params)))
		return pressEnter(ctx, "the sources were not read again")
	}
	task := exec.CommandContext(ctx, command[0], command[1:]...) //nolint:gosec // The user names the command.
	task.Stdin, task.Stdout, task.Stderr = os.Stdin, os.Stderr, os.Stderr
	// Readback's own keys are not the agent's to use.
	task.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, secretVariable) })
	if err := task.Run(); err != nil {
		return fmt.Errorf("%s: %w, so the sources were not read again", command[0], err)
	}
	return nil
}
