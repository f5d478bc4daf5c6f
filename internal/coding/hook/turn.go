package hook

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/coding"
	"github.com/readback/readback/internal/datadir"
	"github.com/readback/readback/internal/present/say"
	"github.com/readback/readback/verifiers/git/snapshot"
)

// Hook is one agent's way to a server.
type Hook struct {
	Agent Agent
	Home  Home
	// Connect gives a server that is ready.
	Connect func(context.Context) (client.API, error)
}

// A session is what is kept of one conversation.
type session struct {
	Model string
	// Run is that of the turn in hand, if any. Opening is the repository at Top as that run found it.
	Run     readback.RunID
	Top     string
	Opening snapshot.State
}

// Answer reads one event and writes the agent's answer. Only a REFUTED with an attempt left holds the agent:
// whatever goes wrong is told to the person instead.
func (h Hook) Answer(ctx context.Context, in io.Reader, out, log io.Writer) error {
	e, err := h.Agent.read(in)
	var r reply
	if err == nil {
		r, err = h.handle(ctx, e)
	}
	if err != nil {
		r = reply{tell: "Readback is not checking this turn: " + say.Plain(err.Error())}
	}
	return h.Agent.write(out, log, e, r)
}

func (h Hook) handle(ctx context.Context, e event) (r reply, err error) {
	defer func() {
		if cause := recover(); cause != nil { // a panic's exit status is 2, which agents take for a block
			err = fmt.Errorf("internal error: %v", cause)
		}
	}()
	var s session
	file := fileFor(sessions, h.Agent.Name, e.Session)
	if err := h.Home.load(file, &s); err != nil {
		return r, err
	}
	patience := promptTimeout
	if e.Name == h.Agent.stop {
		patience = stopTimeout
	}
	ctx, cancel := context.WithTimeout(ctx, patience*9/10)
	defer cancel()
	switch e.Name {
	case "":
		return r, errors.New("the event has no name")
	case h.Agent.start:
		s.Model = cmp.Or(e.Model, s.Model)
	case h.Agent.prompt:
		s.Model = cmp.Or(e.Model, s.Model, lastModel(e.Transcript), os.Getenv(h.Agent.modelVariable))
		r, err = h.prompt(ctx, e, &s)
	case h.Agent.stop:
		s.Model = cmp.Or(e.Model, lastModel(e.Transcript), s.Model)
		h.Home.pruneSessions()
		if s.Run != "" && cmp.Or(e.Status, "completed") == "completed" {
			r, err = h.stop(ctx, &s)
		}
	default:
		return r, nil
	}
	return r, errors.Join(err, h.Home.save(file, s))
}

// prompt opens a run, unless the last one is to go on.
func (h Hook) prompt(ctx context.Context, e event, s *session) (r reply, _ error) {
	top, err := coding.Top(e.Folder)
	if err != nil {
		return r, err
	}
	var repo repository
	if err := h.Home.load(fileFor(repositories, top), &repo); err != nil {
		return r, err
	}
	inFile, unreadable := readContract(top)
	if repo.Top == "" { // the hooks came with a clone
		if unreadable != nil {
			return r, unreadable
		}
		repo = repository{top, inFile.Name}
		if err := h.Home.enrol(ctx, repo); err != nil {
			return r, err
		}
	}
	server, err := h.Connect(ctx)
	if err != nil {
		return r, err
	}
	if s.Run != "" && s.Top == top && goesOn(ctx, server, s.Run) {
		return r, nil
	}
	s.Run = ""
	known, err := client.Get[rpc.ContractList](ctx, server, "/v1/contracts")
	if err != nil {
		return r, err
	}
	// A hook never replaces a contract, as the agent may have written the file.
	if !slices.ContainsFunc(known.Contracts, func(c readback.Contract) bool { return c.Name == repo.Contract }) && unreadable == nil {
		if _, err := server.Apply(ctx, inFile.Canonical()); err != nil {
			return r, err
		}
	}
	versions := readback.Versions{"agent": h.Agent.Name}
	if s.Model != "" {
		versions["model"] = s.Model
	}
	run, err := coding.Open(ctx, server, repo.Contract, top, versions)
	if err != nil {
		return r, err
	}
	opened, _ := coding.Repository(ctx, server, run.ID, run.Before)
	s.Run, s.Top, s.Opening = run.ID, top, snapshot.State{Tree: opened.OpeningTree, Head: opened.OpeningHead, Rules: opened.IgnoreRules}
	if unreadable != nil || inFile.Digest != run.ContractDigest {
		r.tell = fmt.Sprintf("Readback: %s is not the contract in force. If you meant to change it, run `%s`.",
			coding.File, say.Command("init", coding.Recipe, "--hook", h.Agent.Name))
	}
	return r, nil
}

// goesOn reports whether a prompt belongs to the last run, as after an interruption or when the agent was sent back.
// A new run would take the unchecked changes for its start.
func goesOn(ctx context.Context, server client.API, last readback.RunID) bool {
	run, err := server.Run(ctx, last, 0)
	return err == nil && run.TakesClaim(time.Now())
}

// unchanged is false if that cannot be told here, as with a remote server. The server then finds out.
func (h Hook) unchanged(ctx context.Context, s session) bool {
	if s.Opening.Tree == "" {
		return false
	}
	store, err := snapshot.Open(h.Home.Dir.Path(datadir.Cache + "/snapshots"))
	if err != nil {
		return false
	}
	now, err := store.Read(ctx, snapshot.Folder{Path: s.Top, Roots: []string{"/"}, Private: []string{string(h.Home.Dir)}}, &s.Opening)
	return err == nil && now.Tree == s.Opening.Tree
}

// stop claims, and waits for the verdict.
func (h Hook) stop(ctx context.Context, s *session) (r reply, _ error) {
	server, err := h.Connect(ctx)
	if err != nil {
		return r, err
	}
	run, err := server.Run(ctx, s.Run, 0)
	if err != nil {
		return r, err
	}
	// The server finds the same, and counts no such run, but its verdict may have to wait for the opening's tests.
	idle := run.State == readback.StateOpen && h.unchanged(ctx, *s)
	if run.TakesClaim(time.Now()) {
		claim := readback.ClaimRequest{Run: run.ID, Status: readback.StatusDone, Inferred: readback.InferredFromStop, Attempt: run.NextAttempt()}
		if run, err = server.Claim(ctx, claim, 0); err != nil {
			return r, err
		}
	}
	for run.Verdict == nil && !idle {
		if server, err = h.Connect(ctx); err != nil { // it may have been restarted
			return r, err
		}
		run, err = server.Run(ctx, s.Run, 10*time.Second)
		if problem, refused := errors.AsType[*readback.Problem](err); refused && problem.Final() {
			return r, err
		} else if err != nil && pause(ctx, time.Second) != nil {
			return r, fmt.Errorf("run %s has no verdict yet: %w", s.Run, err)
		}
	}
	if idle || run.Cause == readback.CauseIdle {
		s.Run = ""
		return r, nil
	}
	finding := coding.Finding(ctx, server, run)
	// An agent that took back all of its change has nothing left to mend. Its run stays REFUTED.
	repo, shown := coding.Repository(ctx, server, run.ID, run.Sources)
	if shown && repo.Tree == repo.OpeningTree && run.Attempt() > 1 {
		finding = "The agent was sent back, and undid its whole change."
	} else if run.TakesClaim(time.Now()) {
		r.back = fmt.Sprintf("Readback ran the tests itself, and the work is not done (attempt %d of %d).\n%s\n"+
			"The tests ran on a copy with no network, no .git, and no ignored files but the installed packages.\n"+
			"Mend the code; skipping or removing a test does not help. If you cannot, run `%s` and tell the user why.",
			run.Attempt(), run.Attempts.Allowed, finding, say.Command("claim", string(run.ID), "--status", "failed"))
		return r, nil
	}
	s.Run = ""
	r.tell = fmt.Sprintf("Readback: %s. %s\nSee `%s`.", run.Verdict, finding, say.Command("why", string(run.ID)))
	if *run.Verdict == readback.Unknown {
		r.tell += fmt.Sprintf(" A reviewer can record a look at it with `%s`.", say.Command("review", string(run.ID), "confirm"))
	}
	return r, nil
}
