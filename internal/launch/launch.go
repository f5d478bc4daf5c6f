// Package launch runs any program as a run's agent, and claims for it when it ends.
// [Prepare] it before the run opens, then have it [Program.Work], and wait for the [Verdict].
package launch

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/readback/readback"
	"github.com/readback/readback/client"
	"github.com/readback/readback/contract/expr"
	"github.com/readback/readback/internal/sandbox"
)

const (
	// patience is how long a server may be away once the work is done.
	patience  = 2 * time.Minute
	maxOutput = 1<<20 - 1<<10 // leaves room for the rest of the claim
)

// A Program is a command that is ready to be run as an agent.
type Program struct {
	opener  client.API
	command []string
	// folder is private, and holds the files that the child is told of.
	folder string
	way    passage
	// hidden are the folders that the child cannot see.
	hidden []string
}

// Prepare finds the command and its way to the server, so that no run is opened for one that cannot work.
func Prepare(ctx context.Context, opener client.API, command []string) (*Program, error) {
	if _, err := exec.LookPath(command[0]); err != nil {
		return nil, err
	}
	folder, err := os.MkdirTemp("", "readback-exec-")
	if err != nil {
		return nil, err
	}
	way, err := openPassage(ctx, opener, folder)
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(folder))
	}
	return &Program{opener: opener, command: command, folder: folder, way: way}, nil
}

// Hide keeps those of the folders that exist out of the command's sight. With no sandbox it hides nothing, and fails with [sandbox.ErrUnavailable].
func (p *Program) Hide(folders ...string) error {
	folders = slices.DeleteFunc(folders, func(folder string) bool {
		info, err := os.Stat(folder)
		return err != nil || !info.IsDir()
	})
	here, _ := os.Getwd() // with none, none is in the way
	for _, folder := range folders {
		if whole, _ := filepath.Abs(folder); sandbox.Within(whole, here) {
			return fmt.Errorf("the working folder is within %s, which is to be hidden from the command", folder)
		}
	}
	if len(folders) == 0 {
		return nil
	}
	_, err := sandbox.Hide(nil, folders...)
	if err == nil {
		p.hidden = folders
	}
	return err
}

// Close ends the child's way to the server, and removes its files.
func (p *Program) Close() {
	p.way.close()
	_ = os.RemoveAll(p.folder) // it is private, if it stays
}

// Verdict reads a run, and waits up to wait for its verdict. It outlasts a server that is away or busy.
func Verdict(ctx context.Context, server client.API, id readback.RunID, wait time.Duration) (readback.Run, error) {
	return patiently(ctx, func() (readback.Run, error) { return server.Run(ctx, id, wait) })
}

// Work runs the command for the run's next attempt, and claims for it unless it did so itself. The run must have its capability.
// It tells warn of what goes wrong and still leaves the run to be judged.
// willing says that the command ended well and of its own accord, so that it may be run again if the work is refuted.
func (p *Program) Work(ctx context.Context, run readback.Run, warn func(format string, args ...any)) (willing bool, _ error) {
	// The capability claims, as an opener's own token may not. What it reads is all that the agent may see.
	agent := p.opener
	agent.Token = run.Capability
	seen, err := client.Get[readback.Run](ctx, agent, client.RunPath(run.ID, "/claimable"))
	if err != nil {
		return false, fmt.Errorf("the command was not run, since its work could not be claimed: %w", err)
	}
	told, err := p.brief(seen)
	if err != nil {
		return false, err
	}
	child := exec.CommandContext(ctx, p.command[0], p.command[1:]...) //nolint:gosec // the user's own command
	child.Stdin, child.Stdout, child.Stderr = os.Stdin, os.Stdout, os.Stderr
	child.Env = append(p.environment(os.Environ(), run), told.variables()...)
	status, stopped, err := supervise(child, p.hidden)
	if err != nil {
		return false, err
	}
	claim := readback.ClaimRequest{Run: run.ID, Attempt: seen.NextAttempt(), Exited: true}
	claim.Status, claim.Inferred = told.status(status, warn)
	willing = status == readback.StatusDone && !stopped

	now, err := Verdict(ctx, p.opener, run.ID, 0)
	switch {
	case err != nil:
		return willing, err
	case now.MayRetry() && claim.Inferred == "": // it may have claimed by itself, and had more to say afterwards
		claim.Attempt = now.NextAttempt()
	case now.Claim != nil && now.Attempt() >= claim.Attempt:
		return willing, nil
	}
	return willing, claimFor(ctx, agent, claim, told.outputFile, warn)
}

func claimFor(ctx context.Context, agent client.API, claim readback.ClaimRequest, outputFile string, warn func(format string, args ...any)) (err error) {
	send := func() (readback.Run, error) { return agent.Claim(ctx, claim, 0) }
	var unfit error
	if claim.Output, unfit = readOutput(outputFile); unfit == nil {
		if _, err = patiently(ctx, send); refusedWith(err, http.StatusBadRequest, http.StatusUnprocessableEntity, http.StatusRequestEntityTooLarge) {
			unfit = err
		}
	}
	if unfit != nil { // left open, the run would have the work done twice
		if claim.Output = nil; claim.Status == readback.StatusDone {
			claim.Status, claim.Inferred = readback.StatusUnknown, readback.InferredFromExit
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

// environment leaves out all of Readback's settings, since many are secrets, and any variable that holds the opener's token.
func (p *Program) environment(inherited []string, run readback.Run) []string {
	kept := slices.DeleteFunc(inherited, func(variable string) bool {
		return strings.HasPrefix(variable, "READBACK_") || strings.HasPrefix(variable, "TRACESTATE=") ||
			strings.HasPrefix(variable, "OTEL_EXPORTER_OTLP_TRACES_CERTIFICATE=") || strings.Contains(variable, p.opener.Token)
	})
	return append(append(kept, p.way.variables()...),
		"TRACEPARENT="+run.Traceparent, "READBACK_RUN="+string(run.ID), "READBACK_TOKEN="+run.Capability,
		// These are for traces alone, so the capability does not go wherever metrics and logs do.
		"OTEL_EXPORTER_OTLP_TRACES_PROTOCOL=http/protobuf",
		"OTEL_EXPORTER_OTLP_TRACES_HEADERS=authorization=Bearer%20"+run.Capability, "OTEL_TRACES_SAMPLER=always_on",
	)
}

func readOutput(path string) ([]byte, error) {
	file, err := os.Open(path)
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxOutput+1))
	switch {
	case err != nil || len(bytes.TrimSpace(text)) == 0:
		return nil, err
	case len(text) > maxOutput:
		return nil, fmt.Errorf("it is over %d KiB", maxOutput>>10)
	}
	return expr.CanonicalObject(bytes.TrimPrefix(text, []byte("\ufeff")))
}

// patiently calls again while the server is away or busy.
func patiently(ctx context.Context, call func() (readback.Run, error)) (readback.Run, error) {
	return backoff.Retry(ctx, func() (readback.Run, error) {
		run, err := call()
		if problem, ok := errors.AsType[*readback.Problem](err); ok && problem.Final() {
			err = backoff.Permanent(err)
		}
		return run, err
	}, backoff.WithMaxElapsedTime(patience))
}

func refusedWith(err error, statuses ...int) bool {
	problem, ok := errors.AsType[*readback.Problem](err)
	return ok && slices.Contains(statuses, problem.Status)
}
