package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/readback/readback"
	"github.com/readback/readback/client"
	"github.com/readback/readback/contract/expr"
	"github.com/readback/readback/internal/present"
	"github.com/readback/readback/internal/service/authority"
)

const (
	// execPatience is how long a server may be away once the work is done.
	execPatience  = 2 * time.Minute
	execWait      = 24 * time.Hour
	maxExecOutput = 1<<20 - 1<<10 // leaves room for the rest of the claim
)

func execCommand() *cobra.Command {
	var flags openingFlags
	cmd := calling(&cobra.Command{
		Use: "exec CONTRACT [flags] -- COMMAND [ARGUMENT...]", Short: "Run a program as an agent, and exit with the verdict",
		Example: "  readback exec refund --key ticket-881 --param order=A-17 --param cents=1200 -- python refund.py",
		Args: func(cmd *cobra.Command, args []string) error {
			if cmd.ArgsLenAtDash() != 1 || len(args) < 2 {
				return fmt.Errorf("name one contract, then -- and the command; usage: %s", cmd.UseLine())
			}
			return nil
		},
	}, func(ctx context.Context, s session, args []string) error {
		s.Writer = os.Stderr // standard output is the command's
		if _, err := exec.LookPath(args[1]); err != nil {
			return err
		}
		folder, err := os.MkdirTemp("", "readback-exec-")
		if err != nil {
			return err
		}
		defer func() { _ = os.RemoveAll(folder) }() // it is private, if it stays
		way, err := openPassage(ctx, s.API, folder)
		if err != nil {
			return err
		}
		defer way.close()
		run, err := flags.open(ctx, s, args[0])
		if err != nil {
			return err
		}
		if run.State != readback.StateOpen {
			warn("run %s is already %s, so the command is not run again; new work needs a new --key", run.ID, run.State)
		} else {
			// A signal ends the command, and what came of its work is still to be found out.
			ctx = context.WithoutCancel(ctx)
			if err := work(ctx, s.API, way, run, args[1:], filepath.Join(folder, "output.json")); err != nil {
				return fmt.Errorf("run %s: %w", run.ID, err)
			}
		}
		ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
		defer stop()
		judged, err := patiently(ctx, func() (readback.Run, error) { return s.Run(ctx, run.ID, execWait) })
		if err != nil {
			return fmt.Errorf("waiting for the verdict of run %s: %w", run.ID, err)
		}
		// The agent shares standard error, so it gets an agent's view whatever the token.
		err = showOutcome(s, authority.View(readback.Token{Role: readback.RoleAgent}, judged), execWait)
		if err != nil && !s.json {
			warn("a reviewer sees what was read with `readback why %s`", run.ID)
		}
		return err
	})
	flags.register(cmd)
	return cmd
}

func warn(format string, args ...any) {
	fmt.Fprintln(os.Stderr, "readback:", present.Plain(fmt.Sprintf(format, args...)))
}

// work runs the command and claims for it.
func work(ctx context.Context, opener client.API, way passage, run readback.Run, command []string, outputFile string) error {
	// The capability claims, as an opener's own token may not.
	agent := opener
	agent.Token = run.Capability
	if _, err := client.Get[readback.Run](ctx, agent, client.RunPath(run.ID, "/claimable")); err != nil {
		return fmt.Errorf("the command was not run, since its work could not be claimed: %w", err)
	}
	child := exec.CommandContext(ctx, command[0], command[1:]...) //nolint:gosec // the user's own command
	child.Stdin, child.Stdout, child.Stderr = os.Stdin, os.Stdout, os.Stderr
	child.Env = agentEnvironment(os.Environ(), opener, way, run, outputFile)
	claim := readback.ClaimRequest{Run: run.ID, Exited: true}
	var err error
	if claim.Status, err = supervise(child); err != nil {
		return err
	}

	now, err := patiently(ctx, func() (readback.Run, error) { return opener.Run(ctx, run.ID, 0) })
	if err != nil || now.Claim != nil {
		return err
	}
	send := func() (readback.Run, error) { return agent.Claim(ctx, claim, 0) }
	var unfit error
	if claim.Output, unfit = readOutput(outputFile); unfit == nil {
		if _, err = patiently(ctx, send); refusedWith(err, http.StatusBadRequest, http.StatusUnprocessableEntity, http.StatusRequestEntityTooLarge) {
			unfit = err
		}
	}
	if unfit != nil { // left open, the run would have the work done twice
		if claim.Output = nil; claim.Status == readback.StatusDone {
			claim.Status = readback.StatusUnknown
		}
		warn("claiming %s with no output, because of what is in $READBACK_OUTPUT_FILE: %v", claim.Status, unfit)
		_, err = patiently(ctx, send)
	}
	if refusedWith(err, http.StatusUnauthorized, http.StatusConflict) { // too late, and the run is judged all the same
		warn("%v", err)
		return nil
	}
	return err
}

// agentEnvironment leaves out all of Readback's settings, since many are secrets, and any variable that holds the opener's token.
func agentEnvironment(inherited []string, opener client.API, way passage, run readback.Run, outputFile string) []string {
	kept := slices.DeleteFunc(inherited, func(variable string) bool {
		return strings.HasPrefix(variable, "READBACK_") || strings.HasPrefix(variable, "TRACESTATE=") ||
			strings.HasPrefix(variable, "OTEL_EXPORTER_OTLP_TRACES_CERTIFICATE=") || strings.Contains(variable, opener.Token)
	})
	return append(append(kept, way.variables()...),
		"TRACEPARENT="+run.Traceparent, "READBACK_RUN="+string(run.ID), "READBACK_TOKEN="+run.Capability,
		"READBACK_OUTPUT_FILE="+outputFile,
		// These are for traces alone, so the capability does not go wherever metrics and logs do.
		"OTEL_EXPORTER_OTLP_TRACES_PROTOCOL=http/protobuf",
		"OTEL_EXPORTER_OTLP_TRACES_HEADERS=authorization=Bearer%20"+run.Capability, "OTEL_TRACES_SAMPLER=always_on",
	)
}

// supervise runs the child to its end, passing signals on, and says what that end claims.
func supervise(child *exec.Cmd) (readback.Status, error) {
	forwarded := []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2}
	signals := make(chan os.Signal, len(forwarded))
	signal.Notify(signals, slices.DeleteFunc(forwarded, signal.Ignored)...) // as under nohup, which the child inherits
	defer signal.Stop(signals)
	if err := child.Start(); err != nil {
		return "", err
	}
	ended := make(chan error, 1)
	go func() { ended <- child.Wait() }()
	for {
		select {
		case received := <-signals:
			if !fromKeyboard(received) {
				_ = child.Process.Signal(received) // fails only if it has just ended
			}
		case err := <-ended:
			switch {
			case err == nil:
				return readback.StatusDone, nil
			case child.ProcessState != nil && child.ProcessState.Exited():
				return readback.StatusFailed, nil
			}
			return readback.StatusUnknown, nil
		}
	}
}

// fromKeyboard reports a signal that the terminal gives the child too. To many programs, a second one means "do not clean up".
func fromKeyboard(received os.Signal) bool {
	return (received == syscall.SIGINT || received == syscall.SIGQUIT) && slices.ContainsFunc([]int{0, 1, 2}, func(fd int) bool {
		foreground, err := unix.IoctlGetInt(fd, unix.TIOCGPGRP)
		return err == nil && foreground == syscall.Getpgrp()
	})
}

func readOutput(path string) ([]byte, error) {
	text, err := readFile(path, maxExecOutput)
	switch {
	case errors.Is(err, os.ErrNotExist) || err == nil && len(bytes.TrimSpace(text)) == 0:
		return nil, nil
	case err != nil:
		return nil, err
	case len(text) > maxExecOutput:
		return nil, fmt.Errorf("it is over %d KiB", maxExecOutput>>10)
	}
	return expr.CanonicalObject(bytes.TrimPrefix(text, []byte("\ufeff")))
}

// patiently calls again while the server is away or busy.
func patiently(ctx context.Context, call func() (readback.Run, error)) (readback.Run, error) {
	return backoff.Retry(ctx, func() (readback.Run, error) {
		run, err := call()
		if problem, ok := errors.AsType[*readback.Problem](err); ok && problem.Status < http.StatusInternalServerError {
			err = backoff.Permanent(err)
		}
		return run, err
	}, backoff.WithMaxElapsedTime(execPatience))
}

func refusedWith(err error, statuses ...int) bool {
	problem, ok := errors.AsType[*readback.Problem](err)
	return ok && slices.Contains(statuses, problem.Status)
}
