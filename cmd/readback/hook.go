package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/coding"
	"github.com/readback/readback/internal/coding/hook"
	"github.com/readback/readback/internal/datadir"
	"github.com/readback/readback/internal/engine"
	"github.com/readback/readback/internal/present/say"
	"github.com/readback/readback/internal/server"
	"github.com/readback/readback/internal/system"
)

func hookCommand() *cobra.Command {
	var t target
	cmd := &cobra.Command{
		Use: "hook AGENT", Short: "Answer a hook of claude, codex, gemini or cursor", Args: arguments(1, 1),
		Long: "Answer a hook of claude, codex, gemini or cursor; `readback init code --hook` has the agent call it.\n" +
			"It opens a run at each prompt and claims at each stop. Without --url it starts a local server, if there is none.",
		RunE: func(cmd *cobra.Command, args []string) error {
			h, err := t.hook(args[0])
			if err != nil {
				return err
			}
			return h.Answer(cmd.Context(), os.Stdin, os.Stdout, os.Stderr)
		},
	}
	t.register(cmd)
	cmd.AddCommand(hookServeCommand(), hookStopCommand())
	return cmd
}

func hookHome(data string) (hook.Home, error) {
	if data == "" {
		data = datadir.Default()
	}
	data, err := filepath.Abs(data)
	return hook.Home{Dir: datadir.Dir(data)}, err
}

// hook keeps to one data folder, so that a demo or another server of the same user never gets the runs.
func (t target) hook(agent string) (h hook.Hook, err error) {
	if h.Agent, err = hook.Find(agent); err != nil {
		return h, err
	}
	h.Home, err = hookHome(t.data)
	home := h.Home
	h.Connect = func(ctx context.Context) (client.API, error) {
		if t.url == "" {
			if err := home.Start(ctx); err != nil {
				return client.API{}, err
			}
			t.data = string(home.Dir)
		}
		return t.connect()
	}
	return h, err
}

func hookServeCommand() *cobra.Command {
	var config server.Config
	cmd := &cobra.Command{
		Use: "serve", Short: "Run a server for the repositories that have hooks; a hook does this by itself", Args: arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx := cmd.Context()
			home, err := hookHome(config.Data)
			if err != nil {
				return err
			}
			tops, release, err := home.Hold(ctx)
			if err != nil {
				return err
			}
			defer release()
			allowRepositories(&config, tops...)
			preferDefaultPorts(cmd, &config)
			return serve(ctx, config, slog.LevelWarn, func(s *server.Server) error {
				ctx, err := home.Serving(ctx)
				if err != nil {
					return err
				}
				return s.Wait(ctx)
			})
		},
	}
	serverFlags(cmd, &config, server.Config{Data: datadir.Default(), Listen: server.DefaultListen, NATSListen: anyPort})
	return cmd
}

func allowRepositories(config *server.Config, tops ...string) {
	v := &config.Verifiers
	v.FileRoots, v.AllowCommands = append(v.FileRoots, tops...), append(v.AllowCommands, tops...)
}

func hookStopCommand() *cobra.Command {
	var data string
	cmd := &cobra.Command{
		Use: "stop", Short: "Stop the server that a hook started; the next prompt starts it again", Args: arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			home, err := hookHome(data)
			if err != nil {
				return err
			}
			return home.Stop(cmd.Context())
		},
	}
	cmd.Flags().StringVar(&data, "data", datadir.Default(), "that server's data folder")
	return cmd
}

// codeFlags are those of init that fit the code recipe to a repository.
type codeFlags struct {
	target
	agent  string
	remove bool
}

func (f *codeFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.agent, "hook", "", "with the recipe code, have this `agent` checked at each stop: claude, codex, gemini or cursor")
	cmd.Flags().BoolVar(&f.remove, "remove", false, "undo --hook")
	f.target.register(cmd)
}

// init reports false if it is for the plain recipe to be written.
func (f *codeFlags) init(ctx context.Context, out output, recipe string) (handled bool, _ error) {
	top, outside := coding.Top(".")
	switch {
	case f.remove && f.agent == "":
		return true, errors.New("--remove needs --hook, to say whose hooks to remove")
	case f.agent == "" && (recipe != coding.Recipe || outside != nil):
		return false, nil
	case recipe != coding.Recipe:
		return true, errors.New("--hook is for the recipe code: `readback init code --hook claude`")
	case system.Windows:
		return true, fmt.Errorf("checking a coding agent %w", system.ErrWindows)
	case outside != nil:
		return true, outside
	}
	setup, err := f.setUp(ctx, top)
	if err != nil {
		return true, err
	}
	return true, show(out, setup, func(w io.Writer, s hook.Setup) {
		for _, note := range s.Notes {
			fmt.Fprintln(w, say.Plain(note))
		}
	})
}

func (f *codeFlags) setUp(ctx context.Context, top string) (hook.Setup, error) {
	if f.agent == "" {
		return hook.WriteContract(top)
	}
	h, err := f.hook(f.agent)
	switch {
	case err != nil:
		return hook.Setup{}, err
	case f.remove:
		return h.Remove(ctx, top)
	}
	library, _ := engine.CachedLibrary() // the server tells of any trouble with it
	if _, absent := os.Stat(library); absent != nil {
		warn("getting a server ready; its first start may fetch ClickHouse (178 MB)")
	}
	return h.Install(ctx, top)
}
