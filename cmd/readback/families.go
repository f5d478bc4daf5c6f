package main

import (
	"context"
	"fmt"
	"io"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/present/terminal"
	"github.com/readback/readback/promotion"
)

func familyPath(name string) string { return "/v1/families/" + url.PathEscape(name) }

func registerCommand() *cobra.Command {
	request := rpc.RegistrationRequest{}
	var budget, alpha, actionBudget string
	var choices []string
	cmd := &cobra.Command{
		Use: "register CONTRACT --budget RATE", Short: "Start counting an agent's runs towards promotion", Args: arguments(1, 1),
		Example: "  readback register refund --version model=m-2 --budget 5%",
	}
	flags := cmd.Flags()
	flags.Var((*pairs)(&request.Versions), "version", "what does the work, such as model=m-2; runs must name exactly the same")
	flags.StringVar(&budget, "budget", "", "the highest acceptable error rate, such as 1%")
	flags.StringVar(&alpha, "alpha", fmt.Sprint(promotion.DefaultAlpha), "the chance of a false promotion")
	request.Families = flags.Int("families", 1, "how many families share alpha")
	scheduled := flags.Int("scheduled-runs", 0, fmt.Sprintf("the scheduled runs that promotion needs (default %d with a schedule)", promotion.DefaultScheduled))
	request.Gates.Negatives = flags.Int("negatives", promotion.DefaultNegatives, "the negatives that promotion needs")
	labels := flags.Int("labels", 0, fmt.Sprintf("the labelled choices that promotion needs (default %d with pairs)", promotion.DefaultLabels))
	flags.StringArrayVar(&request.Agents, "agent", nil, "a token whose runs count; once for each (default those that have run these versions, or else the first to)")
	flags.StringArrayVar(&choices, "pair", nil, "a typed choice, as OPERATION or OPERATION=TARGET; once for each")
	flags.StringVar(&actionBudget, "action-budget", "0", "the highest acceptable error rate of each pair")
	flags.IntVar(&request.Replaces, "replaces", 0, "start again from zero, in place of the registration with this number")
	return calling(cmd, func(ctx context.Context, s session, args []string) (err error) {
		if budget == "" {
			return fmt.Errorf("--budget is missing; usage: %s", cmd.UseLine())
		}
		if flags.Changed("scheduled-runs") {
			request.Gates.ScheduledRuns = scheduled
		}
		if flags.Changed("labels") {
			request.Gates.Labels = labels
		}
		request.Contract, request.Alpha = args[0], new(float64)
		for _, rate := range []struct {
			flag, text string
			into       *float64
		}{{"budget", budget, &request.Budget}, {"alpha", alpha, request.Alpha}, {"action-budget", actionBudget, &request.ActionBudget}} {
			if *rate.into, err = promotion.ParseRate(rate.text); err != nil {
				return fmt.Errorf("--%s: %w", rate.flag, err)
			}
		}
		for _, choice := range choices {
			operation, target, _ := strings.Cut(choice, "=")
			request.Pairs = append(request.Pairs, readback.Pair{Operation: operation, Target: target})
		}
		standing, err := client.Post[readback.Standing](ctx, s.API, "/v1/registrations", request)
		if err != nil {
			return err
		}
		return show(s.output, standing, func(w io.Writer, s readback.Standing) {
			terminal.Standing(w, s.Registration.Family, s)
			plan := promotion.TermsOf(s.Registration).Plan(0)
			fmt.Fprintf(w, "\nAt best, this budget takes %d runs and %d negatives in all.\n", plan.Runs, plan.Negatives)
		})
	})
}

func gateCommand() *cobra.Command {
	var versions pairs
	var contract string
	cmd := &cobra.Command{Use: "gate FAMILY", Short: "Check a promotion: exit 0 for PROMOTE, 1 for DEMOTE, 2 for HOLD and 3 for an error", Args: arguments(1, 1)}
	cmd.Flags().Var(&versions, "version", "picks the agent's versions, such as model=m-2")
	cmd.Flags().StringVar(&contract, "contract", "", "picks the contract, if the family has several")
	return calling(cmd, func(ctx context.Context, s session, args []string) error {
		family, err := client.Get[readback.Family](ctx, s.API, familyPath(args[0]))
		if err != nil {
			return err
		}
		standing := readback.Standing{Tuple: readback.Tuple{Contract: contract, Versions: readback.Versions(versions)}}
		switch family.Registrations = family.Matching(contract, standing.Versions); len(family.Registrations) {
		case 0:
			standing.Assessment = promotion.Unregistered()
		case 1:
			standing = family.Registrations[0]
		default:
			var table strings.Builder
			terminal.Families(&table, rpc.FamilyList{Families: []readback.Family{family}})
			return fmt.Errorf("%d version tuples match; pick one with --version or --contract\n%s", len(family.Registrations), &table)
		}
		if err := show(s.output, standing, func(w io.Writer, s readback.Standing) { terminal.Standing(w, family.Name, s) }); err != nil {
			return err
		}
		return exitWithDecision(standing.Decision)
	})
}

func exitWithDecision(decision readback.Decision) error {
	switch decision {
	case readback.Promote:
		return nil
	case readback.Demote:
		return exitRefuted
	default:
		return exitUnknown
	}
}
