package main

import (
	"context"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/examples"
)

// completionTimeout bounds how long a shell hangs on a server that does not answer.
const completionTimeout = 5 * time.Second

// version is the module's version, which names the commit when Go knew it.
func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

// complete teaches cmd and the commands under it what their flags and arguments can be.
func complete(cmd *cobra.Command) {
	for _, sub := range cmd.Commands() {
		complete(sub)
	}
	if cmd.Name() == "init" {
		cmd.ValidArgsFunction = argument(0, func(*cobra.Command, []string, string) (names []string, _ cobra.ShellCompDirective) {
			for _, recipe := range examples.Recipes() {
				names = append(names, recipe.Name)
			}
			return names, cobra.ShellCompDirectiveNoFileComp
		})
	}
	if cmd.Flags().Lookup("url") == nil { // with no server, a CONTRACT is a file and a --family is a column
		return
	}
	contracts := fromServer(func(c readback.Contract) string { return c.Name })
	families := fromServer(func(c readback.Contract) string { return c.Family })
	for flag, values := range map[string]cobra.CompletionFunc{
		"contract": contracts, "grant": contracts, "family": families,
		"verdict": oneOf(readback.Verified.String(), readback.Refuted.String(), readback.Unknown.String()),
		"role":    oneOf(readback.RoleAdmin, readback.RoleAgent, readback.RoleOpener, readback.RoleReviewer, readback.RoleWorker, readback.RoleMetrics),
		"status":  oneOf(readback.StatusDone, readback.StatusFailed, readback.StatusUnknown),
		"state":   oneOf(readback.StateOpen, readback.StateVerifying, readback.StateFinished),
		"reason":  oneOf(readback.Reasons()...),
	} {
		_ = cmd.RegisterFlagCompletionFunc(flag, values) // fails only where there is no such flag
	}
	for i, word := range strings.Fields(cmd.Use)[1:] {
		switch word = strings.Trim(word, "[]"); {
		case i == 0 && (word == "CONTRACT" || word == "NAME|DIGEST" || cmd.Parent().Name() == "monitors"):
			cmd.ValidArgsFunction = argument(i, contracts)
		case word == "FAMILY":
			cmd.ValidArgsFunction = argument(i, families)
		case word == "FAMILY...":
			cmd.ValidArgsFunction = families
		case word == "confirm|overturn|reread":
			cmd.ValidArgsFunction = argument(i, oneOf(strings.Split(word, "|")...))
		}
	}
}

func oneOf[T ~string](values ...T) cobra.CompletionFunc {
	var names []string
	for _, v := range values {
		names = append(names, string(v))
	}
	return cobra.FixedCompletions(names, cobra.ShellCompDirectiveNoFileComp)
}

// argument completes the argument at one position, and leaves the others to the shell.
func argument(position int, values cobra.CompletionFunc) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) != position {
			return nil, cobra.ShellCompDirectiveDefault
		}
		return values(cmd, args, typed)
	}
}

// fromServer offers a name for each contract on the server that the command would call.
// A failure offers nothing, since a message would land in the line being typed.
func fromServer(name func(readback.Contract) string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, _ string) (names []string, _ cobra.ShellCompDirective) {
		if settleFlags(cmd.Flags()) != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		flag := func(name string) string {
			value, _ := cmd.Flags().GetString(name) // empty if there is no such flag
			return value
		}
		remote, err := target{url: flag("url"), token: flag("token"), data: flag("data"), ca: flag("tls-ca")}.connect()
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
		defer cancel()
		list, _ := client.Get[rpc.ContractList](ctx, remote, "/v1/contracts")
		for _, c := range list.Contracts {
			names = append(names, name(c))
		}
		slices.Sort(names)
		return slices.Compact(names), cobra.ShellCompDirectiveNoFileComp
	}
}

// refuseUnknown makes an unknown word after a group of commands an error. Cobra would print the help and succeed.
func refuseUnknown(parent *cobra.Command) {
	for _, cmd := range parent.Commands() {
		if cmd.HasSubCommands() && !cmd.Runnable() {
			cmd.Args = cobra.NoArgs
			cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
		}
		refuseUnknown(cmd)
	}
}
