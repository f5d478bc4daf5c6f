package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/present/terminal"
	"github.com/readback/readback/promotion"
	"github.com/readback/readback/receipts/audit"
)

func familiesCommand() *cobra.Command {
	var compare bool
	var number int
	var leaf uint64
	cmd := &cobra.Command{
		Use: "families [FAMILY] [--compare A B]", Short: "Show each family's decision and counts, worst first, or one family in full", Args: arguments(0, 3),
		Example: "  readback families payments.refund --compare model=m-1 model=m-2\n  readback families payments.refund --registration 1\n" +
			"  readback families payments.refund --leaf 303 > decision.json",
	}
	flags := cmd.Flags()
	flags.BoolVar(&compare, "compare", false, "say whether A or B is shown to be worse; each is versions, such as model=m-2,prompt=7, or a registration's number")
	flags.IntVar(&number, "registration", 0, "list the signed records of the registration with this `number`, and check their signatures")
	flags.Uint64Var(&leaf, "leaf", 0, "print the signed registration or decision that has this `number` in the log")
	cmd.MarkFlagsMutuallyExclusive("compare", "registration", "leaf")
	return calling(cmd, func(ctx context.Context, s session, args []string) error {
		switch {
		case compare:
			return compareVersions(ctx, s, args)
		case len(args) > 1:
			return fmt.Errorf("name one family, or give --compare; usage: %s", cmd.UseLine())
		case len(args) == 0 && (flags.Changed("registration") || flags.Changed("leaf")):
			return fmt.Errorf("name the family; usage: %s", cmd.UseLine())
		case len(args) == 0:
			return list(ctx, s, "/v1/families", terminal.Families)
		case flags.Changed("registration"):
			history, err := audit.Server{API: s.API}.History(ctx, args[0], number)
			if err != nil {
				return err
			}
			return show(s.output, history, terminal.History)
		case flags.Changed("leaf"):
			bundle, err := audit.Server{API: s.API}.Leaf(ctx, args[0], leaf)
			if err == nil {
				_, err = s.Write(bundle)
			}
			return err
		}
		return list(ctx, s, familyPath(args[0]), terminal.Family)
	})
}

// compareVersions takes two version tuples, after a family's name if more than one family has both.
func compareVersions(ctx context.Context, s session, args []string) error {
	if len(args) < 2 {
		return errors.New("--compare needs two versions, as in: readback families --compare model=m-1 model=m-2")
	}
	all, err := client.Get[rpc.FamilyList](ctx, s.API, "/v1/families")
	if err != nil {
		return err
	}
	texts := args[len(args)-2:]
	var found []terminal.Comparison
	var names []string
	for _, f := range all.Families {
		picked := [][]readback.Standing{promotion.Pick(f, texts[0]), promotion.Pick(f, texts[1])}
		if len(args) == 3 && f.Name != args[0] || len(picked[0]) == 0 || len(picked[1]) == 0 {
			continue
		}
		for i, standings := range picked {
			if len(standings) > 1 {
				return errSeveralTuples(f.Name, standings, fmt.Sprintf("match %q; name more of the versions, with commas between", texts[i]))
			}
		}
		first, second := picked[0][0], picked[1][0]
		found, names = append(found, terminal.Comparison{Family: f.Name, First: first, Second: second, Finding: promotion.Compare(first, second)}), append(names, f.Name)
	}
	switch {
	case len(found) > 1:
		return fmt.Errorf("several families have both; name one before --compare: %s", strings.Join(names, ", "))
	case len(found) == 1:
		return show(s.output, found[0], terminal.Compared)
	case len(args) == 3:
		return fmt.Errorf("there is no family %q with both %q and %q; `readback families` lists the versions", args[0], texts[0], texts[1])
	}
	return fmt.Errorf("no family has both %q and %q; `readback families` lists the versions", texts[0], texts[1])
}

func errSeveralTuples(family string, standings []readback.Standing, advice string) error {
	var table strings.Builder
	terminal.Families(&table, rpc.FamilyList{Families: []readback.Family{{Name: family, Registrations: standings}}})
	return fmt.Errorf("%d version tuples %s\n%s", len(standings), advice, &table)
}
