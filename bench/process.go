package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"runtime/pprof"

	"github.com/readback/readback/internal/demo/world"
	"github.com/readback/readback/internal/server"
)

const (
	// serveCommand is the hidden first argument that makes this binary the server.
	serveCommand = "__serve"
	anyLoopback  = "127.0.0.1:0"
)

// access is what a server prints once it is ready.
type access struct {
	URL, NATSURL, AdminToken string
	// Only a Collector has a port of its own for gRPC, and lets others into its engine.
	GRPC, DSN string
}

// serve runs a server until its input ends, so it never outlives the benchmark.
// A line of input names a CPU profile to start; an empty line ends it. Each is answered with access again.
func serve(ctx context.Context, data, library string) error {
	config := server.Config{
		Data: data, Listen: anyLoopback, NATSListen: anyLoopback, EngineLibrary: library,
		Log: slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn})),
	}
	config.Verifiers.Getenv = world.Getenv
	config.Verifiers.FileRoots, config.Verifiers.AllowCommands = []string{repositories(data)}, []string{repositories(data)}
	go server.LimitHeap(ctx)
	s, err := server.Start(ctx, config)
	if err != nil {
		return err
	}
	defer s.Close()
	var profile *os.File
	for lines := bufio.NewScanner(os.Stdin); err == nil; {
		if err := json.NewEncoder(os.Stdout).Encode(access{URL: s.URL, NATSURL: s.NATSURL, AdminToken: s.AdminToken}); err != nil {
			return err
		}
		if !lines.Scan() {
			return lines.Err()
		}
		if lines.Text() == "" {
			pprof.StopCPUProfile()
			err = profile.Close()
		} else if profile, err = os.Create(lines.Text()); err == nil {
			err = pprof.StartCPUProfile(profile)
		}
	}
	return err
}

// process is a server in a process of its own.
type process struct {
	access
	cmd     *exec.Cmd
	input   io.WriteCloser
	answers *json.Decoder
}

func startProcess(ctx context.Context, data, library string) (*process, error) {
	return startChild(ctx, serveCommand, data, library)
}

func startChild(ctx context.Context, command, data, library string) (*process, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	p := &process{cmd: exec.CommandContext(ctx, self, command, data, library)}
	p.cmd.Stderr = os.Stderr
	if p.input, err = p.cmd.StdinPipe(); err != nil {
		return nil, err
	}
	output, err := p.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	p.answers = json.NewDecoder(output)
	if err := p.answers.Decode(&p.access); err != nil {
		return nil, errors.Join(fmt.Errorf("the server did not start: %w", err), p.stop())
	}
	return p, nil
}

// profile starts a CPU profile, or with no path ends it.
func (p *process) profile(path string) error {
	if _, err := fmt.Fprintln(p.input, path); err != nil {
		return err
	}
	return p.answers.Decode(new(access))
}

func (p *process) stop() error { return errors.Join(p.input.Close(), p.cmd.Wait()) }
