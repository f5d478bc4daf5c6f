package main

import (
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/readback/readback/internal/present/terminal"
	"github.com/readback/readback/promotion"
	"github.com/readback/readback/promotion/whatif"
)

const maxResultsFile = 128 << 20

// rateValue is a flag that takes 0.01 or 1%.
type rateValue float64

func (r *rateValue) String() string { return strconv.FormatFloat(float64(*r), 'g', -1, 64) }
func (*rateValue) Type() string     { return "rate" }

func (r *rateValue) Set(text string) error {
	rate, err := promotion.ParseRate(text)
	*r = rateValue(rate)
	return err
}

// boundFlags are the terms that shape the bound.
func boundFlags(cmd *cobra.Command, terms *promotion.Terms) {
	flags := cmd.Flags()
	flags.Var((*rateValue)(&terms.Budget), "budget", "the highest acceptable error rate, as 0.01 or 1%")
	flags.Var((*rateValue)(&terms.Alpha), "alpha", "the acceptable chance of a false promotion")
	flags.IntVar(&terms.Families, "families", terms.Families, "how many families share alpha")
	flags.IntVar(&terms.Attempt, "attempt", terms.Attempt, "1 for a family's first registration, or its first since a promotion; 2 for the next")
	flags.IntVar(&terms.Gates.Negatives, "negatives", terms.Gates.Negatives, "the negatives that promotion needs")
}

func planCommand() *cobra.Command {
	var out output
	var perDay float64
	terms := promotion.DefaultTerms(0)
	cmd := &cobra.Command{
		Use: "plan --budget RATE", Short: "Work out the runs, negatives and days that a budget needs", Args: arguments(0, 0),
		Example: "  readback plan --budget 1% --per-day 40",
		RunE: func(*cobra.Command, []string) error {
			if err := terms.Validate(); err != nil {
				return err
			}
			if !(perDay >= 0.001 && perDay <= 1e9) {
				return fmt.Errorf("--per-day is %v; it must be from 0.001 to a billion", perDay)
			}
			forecast := terminal.Forecast{Terms: terms, RunsPerDay: perDay}
			for _, bad := range []int{0, 1, 2, 3, 5, 10} {
				plan := terms.Plan(bad)
				forecast.Cases = append(forecast.Cases, terminal.ForecastCase{Plan: plan, Days: plan.Days(perDay)})
			}
			return show(out, forecast, terminal.Plan)
		},
	}
	out.register(cmd)
	boundFlags(cmd, &terms)
	cmd.Flags().Float64Var(&perDay, "per-day", 1, "how many runs there are in a day")
	cmd.Flags().IntVar(&terms.Gates.Scheduled, "scheduled-runs", terms.Gates.Scheduled, "the scheduled runs that promotion needs")
	cmd.Flags().IntVar(&terms.Gates.Labels, "labels", terms.Gates.Labels, "the labelled choices that promotion needs")
	_ = cmd.MarkFlagRequired("budget") // fails only for a flag that does not exist
	return cmd
}

func boundCommand() *cobra.Command {
	var out output
	var columns whatif.Columns
	terms := promotion.DefaultTerms(0.01)
	cmd := &cobra.Command{
		Use: "bound FILE [--family COLUMN --outcome COLUMN]", Short: "Bound the error rate in a file of results, with no server", Args: arguments(1, 1),
		Long: "Bound the error rate in a file with one run to a row: CSV, JSON Lines or a JSON array.\nA JUnit report has one to a test, and needs no columns.\nIt is a what-if: it stores nothing and promotes nothing.",
		Example: `  readback bound runs.csv --family action --outcome passed --task ticket
  readback bound runs.json --family action --outcome state --success resolved --failure escalated
  readback bound junit.xml`,
		RunE: func(_ *cobra.Command, args []string) error {
			if err := terms.Validate(); err != nil {
				return err
			}
			data, err := readWhole(args[0], maxResultsFile)
			if err != nil {
				return err
			}
			result, err := whatif.Read(data, columns, terms)
			if err != nil {
				return fmt.Errorf("%s: %w", args[0], err)
			}
			return show(out, result, terminal.WhatIf)
		},
	}
	out.register(cmd)
	boundFlags(cmd, &terms)
	cmd.Flags().StringVar(&columns.Family, "family", "", "the column that names the kind of action")
	cmd.Flags().StringVar(&columns.Outcome, "outcome", "", "the column that says whether the run succeeded")
	cmd.Flags().StringVar(&columns.Task, "task", "", "the column that names the task; only a task's first run counts")
	cmd.Flags().StringArrayVar(&columns.Success, "success", nil, "an outcome that means success; repeat it for more")
	cmd.Flags().StringArrayVar(&columns.Failure, "failure", nil, "an outcome that means failure; repeat it for more")
	cmd.Flags().StringArrayVar(&columns.Unknown, "unknown", nil, "an outcome that means neither is known; repeat it for more")
	return cmd
}
