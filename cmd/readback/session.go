package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/readback/readback"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/datadir"
	"github.com/readback/readback/internal/present/say"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/secrets/certs"
	"github.com/readback/readback/internal/server"
	"github.com/readback/readback/internal/wire"
)

// output is where a command's result goes, and in which form.
type output struct {
	io.Writer
	json bool
}

func (o *output) register(cmd *cobra.Command) {
	o.Writer = os.Stdout
	cmd.Flags().BoolVar(&o.json, "json", false, "print JSON")
}

// show prints a value as JSON, or through its report.
func show[T any](o output, value T, report func(io.Writer, T)) error {
	if !o.json {
		report(o, value)
		return nil
	}
	data, err := wire.Marshal(value)
	if err != nil {
		return err
	}
	return o.indented(data)
}

func (o output) indented(data jsontext.Value) error {
	if err := data.Indent(jsontext.WithIndent("  ")); err != nil {
		return err
	}
	_, err := fmt.Fprintln(o, say.PlainJSON(string(data)))
	return err
}

// target is the flags that say which server to call.
type target struct{ url, token, data, ca string }

func (t *target) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&t.url, "url", "", "the server (default: the one running on this machine)")
	cmd.Flags().StringVar(&t.token, "token", "", "the token (default: the local server's admin token)")
	cmd.Flags().StringVar(&t.data, "data", "", "the local server's data folder, if several are running")
	caFlag(cmd, &t.ca)
}

// connect gives a client of the server that the flags name.
func (t target) connect() (client.API, error) {
	remote, err := t.find()
	if err == nil && strings.HasPrefix(strings.ToLower(remote.URL), "https:") {
		remote.HTTP, err = t.trusting(remote.URL)
	} else if err == nil {
		err = certs.Client{CA: t.ca}.Check()
	}
	return remote, err
}

// trusting knows a server on this machine by its own certificate unless --tls-ca is given, and any other by the authorities.
func (t target) trusting(url string) (*http.Client, error) {
	local, err := datadir.Find(t.data, url)
	if err != nil {
		return certs.Client{CA: t.ca}.HTTP()
	}
	leaf, err := os.ReadFile(local.Dir.Path(datadir.Certificate))
	if err != nil {
		return nil, err
	}
	return certs.Client{CA: t.ca}.Local(leaf)
}

// find never gives the local admin token for any server but its own.
func (t target) find() (client.API, error) {
	remote := client.API{URL: t.url, Token: strings.TrimSpace(t.token)}
	if u, err := url.Parse(t.url); t.url != "" && (err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https") {
		return remote, fmt.Errorf("--url must look like http://%s, not %q", server.DefaultListen, t.url)
	}
	if remote.URL != "" && remote.Token != "" {
		return remote, nil
	}
	local, err := datadir.Find(t.data, t.url)
	if err != nil {
		return remote, err
	}
	remote.URL = cmp.Or(remote.URL, local.URL)
	if remote.Token == "" {
		remote.Token, err = local.Token()
	}
	return remote, err
}

// A session is a command's connection to a server, with its output.
type session struct {
	client.API
	output
}

// calling gives cmd the flags to reach a server, and runs it with a session.
func calling(cmd *cobra.Command, run func(ctx context.Context, s session, args []string) error) *cobra.Command {
	var t target
	var s session
	t.register(cmd)
	s.register(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if s.API, err = t.connect(); err != nil {
			return err
		}
		return run(cmd.Context(), s, args)
	}
	return cmd
}

// list fetches something and shows it.
func list[T any](ctx context.Context, s session, path string, report func(io.Writer, T)) error {
	value, err := client.Get[T](ctx, s.API, path)
	if err != nil {
		return err
	}
	return show(s.output, value, report)
}

// runID reads a RUN argument: an id, or CONTRACT/KEY.
func runID(argument string) readback.RunID {
	if contract, key, named := strings.Cut(argument, "/"); named {
		return record.IDOf(contract, key)
	}
	return readback.RunID(argument)
}

func errFileTooLarge(path string, limit int64) error {
	return fmt.Errorf("%s is over the limit of %d MiB", path, limit>>20)
}

// openInput opens a file, or standard input for "-", which done leaves open.
func openInput(path string) (file *os.File, done func(), err error) {
	if path == "-" {
		return os.Stdin, func() {}, nil
	}
	file, err = os.Open(path)
	return file, func() { _ = file.Close() }, err
}

// readFile reads what [openInput] opens. It stops just past limit, for the reader's own refusal.
func readFile(path string, limit int64) ([]byte, error) {
	file, done, err := openInput(path)
	if err != nil {
		return nil, err
	}
	defer done()
	return io.ReadAll(io.LimitReader(file, limit+1))
}
