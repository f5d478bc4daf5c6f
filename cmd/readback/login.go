package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/chromium"
	"github.com/readback/readback/internal/datadir"
	"github.com/readback/readback/internal/present/terminal"
	"github.com/readback/readback/internal/secrets"
	"github.com/readback/readback/internal/secrets/login"
)

// A loginStore is where logins are kept: with a server or, if none is running, in a data folder.
type loginStore interface {
	fmt.Stringer
	save(ctx context.Context, name string, state login.State) (rpc.Login, error)
	list(ctx context.Context) (rpc.LoginList, error)
	remove(ctx context.Context, name string) error
}

type serverLogins struct{ client.API }

func (s serverLogins) String() string { return s.URL }

func (s serverLogins) save(ctx context.Context, name string, state login.State) (rpc.Login, error) {
	return client.Call[rpc.Login](ctx, s.API, http.MethodPut, "/v1/logins/"+name, state)
}

func (s serverLogins) list(ctx context.Context) (rpc.LoginList, error) {
	return client.Get[rpc.LoginList](ctx, s.API, "/v1/logins")
}

func (s serverLogins) remove(ctx context.Context, name string) error {
	_, err := s.Bytes(ctx, http.MethodDelete, "/v1/logins/"+name, nil)
	return err
}

type folderLogins struct{ secrets.Files }

func (f folderLogins) String() string { return string(f.Files) }

func (f folderLogins) save(ctx context.Context, name string, state login.State) (rpc.Login, error) {
	return login.Save(ctx, f, name, state, time.Now())
}

func (f folderLogins) list(ctx context.Context) (rpc.LoginList, error) {
	return login.List(ctx, f)
}

func (f folderLogins) remove(ctx context.Context, name string) error {
	return login.Remove(ctx, f, name)
}

// withLogins gives cmd the flags to find the logins, and checks the name that is its first argument.
func withLogins(cmd *cobra.Command, run func(context.Context, loginStore, output, []string) error) *cobra.Command {
	var t target
	var out output
	t.register(cmd)
	out.register(cmd)
	cmd.Flag("data").Usage = "the data folder, if it is not the local server's or the default"
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 {
			if err := login.CheckName(args[0]); err != nil {
				return err
			}
		}
		remote, err := t.connect()
		switch {
		case errors.Is(err, datadir.ErrNoServer) && t.token == "":
			return run(cmd.Context(), folderLogins{secrets.Files(cmp.Or(t.data, datadir.Default()))}, out, args)
		case err != nil:
			return err
		}
		return run(cmd.Context(), serverLogins{remote}, out, args)
	}
	return cmd
}

func loginCommand() *cobra.Command {
	var file string
	browser := chromium.Options{Window: true}
	cmd := withLogins(&cobra.Command{
		Use: "login NAME [URL]", Short: "Sign in to a site in a window, and keep the login for contracts to read with", Args: arguments(1, 2),
		Example: "  readback login portal https://portal.example/\n  readback login portal --import state.json",
	}, func(ctx context.Context, store loginStore, out output, args []string) (err error) {
		var state login.State
		switch {
		case file != "":
			state, err = importLogin(file)
		case len(args) == 1:
			err = errors.New("give the URL to sign in at, or a Playwright storage-state file with --import")
		default:
			// A refusal should come before someone goes through signing in.
			if _, err = store.list(ctx); err == nil {
				state, err = login.SignIn(ctx, browser, args[1], awaitEnter)
			}
		}
		if err != nil {
			return err
		}
		saved, err := store.save(ctx, args[0], state)
		if err != nil {
			return err
		}
		return show(out, saved, func(w io.Writer, l rpc.Login) {
			fmt.Fprintf(w, "Saved the login %s, for %s, in %s\n", l.Name, terminal.Sites(l), store)
		})
	})
	cmd.Flags().StringVar(&file, "import", "", "a Playwright storage-state file to keep, in place of signing in; - is standard input")
	chromiumFlag(cmd, &browser.Path)
	return cmd
}

func importLogin(file string) (state login.State, _ error) {
	data, err := readFile(file, login.MaxSize)
	if err != nil {
		return state, err
	}
	if state, err = login.Parse(data); err != nil {
		return state, fmt.Errorf("%s: %w", file, err)
	}
	return state, nil
}

func loginsCommand() *cobra.Command {
	listLogins := func(ctx context.Context, store loginStore, out output, _ []string) error {
		logins, err := store.list(ctx)
		if err != nil {
			return err
		}
		return show(out, logins, terminal.Logins)
	}
	remove := withLogins(&cobra.Command{Use: "remove NAME", Short: "Forget a login", Args: arguments(1, 1)},
		func(ctx context.Context, store loginStore, out output, args []string) error {
			if err := store.remove(ctx, args[0]); err != nil {
				return err
			}
			return show(out, struct{}{}, func(w io.Writer, _ struct{}) { fmt.Fprintln(w, "Removed", args[0]) })
		})
	cmd := withLogins(&cobra.Command{Use: "logins", Short: "List and remove browser logins", Args: cobra.NoArgs}, listLogins)
	cmd.AddCommand(withLogins(&cobra.Command{Use: "list", Short: "List the logins", Args: arguments(0, 0)}, listLogins), remove)
	return cmd
}

func awaitEnter(ctx context.Context) error {
	fmt.Fprintln(os.Stderr, "Sign in in the window. Once you see the site itself, press Enter here to save the login, or Ctrl-C to give up.")
	return pressEnter(ctx, "nothing was saved")
}

// pressEnter waits for a line on standard input. otherwise says what comes of there being none.
func pressEnter(ctx context.Context, otherwise string) error {
	pressed := make(chan error, 1)
	go func() { // a read from a terminal cannot be cancelled, so this ends with the process
		_, err := bufio.NewReader(os.Stdin).ReadString('\n')
		pressed <- err
	}()
	select {
	case err := <-pressed:
		if err != nil {
			return fmt.Errorf("%s, as Enter was not pressed: %w", otherwise, err)
		}
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
