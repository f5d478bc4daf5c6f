package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/present"
	"github.com/readback/readback/promotion"
	"github.com/readback/readback/receipts"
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
			return list(ctx, s, "/v1/families", present.Families)
		case flags.Changed("registration"):
			return showHistory(ctx, s, args[0], number)
		case flags.Changed("leaf"):
			return printLeaf(ctx, s, args[0], leaf)
		}
		return list(ctx, s, familyPath(args[0]), present.Family)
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
	var found []present.Comparison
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
		found, names = append(found, present.Comparison{Family: f.Name, First: first, Second: second, Finding: promotion.Compare(first, second)}), append(names, f.Name)
	}
	switch {
	case len(found) > 1:
		return fmt.Errorf("several families have both; name one before --compare: %s", strings.Join(names, ", "))
	case len(found) == 1:
		return show(s.output, found[0], present.Compared)
	case len(args) == 3:
		return fmt.Errorf("there is no family %q with both %q and %q; `readback families` lists the versions", args[0], texts[0], texts[1])
	}
	return fmt.Errorf("no family has both %q and %q; `readback families` lists the versions", texts[0], texts[1])
}

func errSeveralTuples(family string, standings []readback.Standing, advice string) error {
	var table strings.Builder
	present.Families(&table, rpc.FamilyList{Families: []readback.Family{{Name: family, Registrations: standings}}})
	return fmt.Errorf("%d version tuples %s\n%s", len(standings), advice, &table)
}

// showHistory shows what was signed, and not the server's word beside it.
func showHistory(ctx context.Context, s session, family string, number int) error {
	path := fmt.Sprintf("%s/registrations/%d", familyPath(family), number)
	h, err := client.Get[rpc.History](ctx, s.API, path)
	for err == nil && h.NextDecisions != 0 {
		var older rpc.History
		older, err = client.Get[rpc.History](ctx, s.API, fmt.Sprintf("%s?decisions_before=%d", path, h.NextDecisions))
		h.Decisions, h.NextDecisions = append(h.Decisions, older.Decisions...), older.NextDecisions
	}
	if err != nil {
		return err
	}
	open, err := leafOpener(ctx, s, family)
	if err != nil {
		return err
	}
	signed, err := open(h.Registration.Leaf, h.Bundle)
	if err != nil || signed.Registration == nil {
		return errors.Join(errors.New("the registration does not verify"), err)
	}
	h.Registration = *signed.Registration
	for i, d := range h.Decisions {
		if signed, err = open(d.Leaf, d.Bundle); err != nil || signed.Decision == nil {
			return errors.Join(errors.New("a decision does not verify"), err)
		}
		h.Decisions[i].DecisionChange = signed.Decision.DecisionChange
	}
	return show(s.output, h, present.History)
}

func printLeaf(ctx context.Context, s session, family string, index uint64) error {
	page, err := client.Get[receipts.Page](ctx, s.API, fmt.Sprintf("/v1/log/leaves?from=%d&to=%d", index, index+1))
	if err != nil {
		return err
	}
	if len(page.Leaves) != 1 {
		return fmt.Errorf("the server has lost leaf %d; run `readback audit`", index)
	}
	open, err := leafOpener(ctx, s, family)
	if err != nil {
		return err
	}
	if _, err = open(index, page.Leaves[0]); err == nil {
		_, err = s.Write(page.Leaves[0])
	}
	return err
}

// leafOpener gives a function that checks a family's registration or decision under the server's keys.
func leafOpener(ctx context.Context, s session, family string) (func(uint64, json.RawMessage) (receipts.Leaf, error), error) {
	key, err := s.Bytes(ctx, http.MethodGet, "/v1/public-key", nil)
	if err != nil {
		return nil, err
	}
	rotations, err := client.Get[receipts.Rotations](ctx, s.API, "/v1/log/rotations")
	if err != nil {
		return nil, err
	}
	keys, err := receipts.FollowKeys(key, rotations)
	return func(index uint64, bundle json.RawMessage) (receipts.Leaf, error) {
		leaf, err := keys.OpenLeaf(index, bundle)
		switch {
		case err != nil:
			return leaf, fmt.Errorf("leaf %d: %w", index, err)
		case leaf.Registration != nil && leaf.Registration.Family == family, leaf.Decision != nil && leaf.Decision.Family == family:
			return leaf, nil
		}
		return leaf, fmt.Errorf("leaf %d is no registration or decision of %q; --registration lists those", index, family)
	}, err
}
