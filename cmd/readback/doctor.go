package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/readback/readback/internal/datadir"
	"github.com/readback/readback/internal/present/say"
	"github.com/readback/readback/internal/server/doctor"
	"github.com/readback/readback/internal/system"
)

func doctorCommand() *cobra.Command {
	var t target
	var out output
	var in doctor.Installation
	cmd := &cobra.Command{
		Use: "doctor", Short: "Check the engine, its port and disk, the browser, keys, stores and logins, and say how to fix each", Args: arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			switch client, err := t.connect(); {
			case errors.Is(err, datadir.ErrNoServer) && !system.Windows:
				in.Dir = datadir.Dir(cmp.Or(t.data, datadir.Default()))
			case err != nil:
				return err
			default:
				local, _ := datadir.Find(t.data, t.url) // with none, the server is elsewhere
				in.Server, in.Dir = &client, cmp.Or(local.Dir, datadir.Dir(t.data))
			}
			in.Trust.CA = t.ca
			findings := in.Examine(cmd.Context())
			if err := show(out, findings, printFindings); err != nil {
				return err
			}
			if slices.ContainsFunc(findings, func(f doctor.Finding) bool { return f.State == doctor.Broken }) {
				return exitStatus(1)
			}
			return nil
		},
	}
	t.register(cmd)
	out.register(cmd)
	chromiumFlag(cmd, &in.Chromium)
	natsCertFlags(cmd, &in.Trust)
	cmd.Flags().StringVar(&in.EngineLibrary, "engine-library", "", "the libchdb.so that serve is given")
	cmd.Flags().StringVar(&in.ClickHouse, "clickhouse", "", "the ClickHouse DSN that serve is given")
	cmd.Flags().StringVar(&in.NATS, "nats", "", "the NATS URL that serve is given")
	return cmd
}

func printFindings(w io.Writer, findings []doctor.Finding) {
	for _, f := range findings {
		fmt.Fprintf(w, "%-8s %-8s %s\n", f.Check, f.State, say.Plain(f.Detail))
		if f.Mend != "" {
			fmt.Fprintf(w, "%-17s To mend: %s\n", "", say.Plain(f.Mend))
		}
	}
}
