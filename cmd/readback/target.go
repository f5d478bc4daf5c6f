package main

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/datadir"
	"github.com/readback/readback/internal/secrets/certs"
	"github.com/readback/readback/internal/server"
)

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
