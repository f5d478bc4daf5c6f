// Command bench measures a real Readback server, beside what its parts can do alone.
//
//	go -C bench run . [flags] [name...]
//
// To add a benchmark, write its file and list it in benchmarks.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"text/tabwriter"
	"time"

	"github.com/spf13/pflag"

	"github.com/readback/readback/internal/engine"
)

// A benchmark sets one of its three functions, which says what stores it is given.
type benchmark struct {
	name, about string
	// once gets an empty store of its own, whose counts are not checked afterwards.
	once func(context.Context, *stage) error
	// onEachStore gets the empty store and then the full one, which it shares with other benchmarks.
	onEachStore func(context.Context, *stage) error
	// acrossSizes gets the full store, and one with a tenth of its data.
	acrossSizes func(ctx context.Context, tenth, full *stage) error
	// byName keeps a long benchmark out of a run that names none.
	byName bool
}

var benchmarks = append([]benchmark{
	{name: "claims", about: "claims verified, signed and stored each second, from many senders", onEachStore: claims},
	{name: "latency", about: "claim to receipt, one at a time", onEachStore: latency},
	{name: "old", about: "repeating an old key, and reading an old run", onEachStore: oldRuns},
	{name: "pages", about: "serving each page of the dashboard", onEachStore: dashboardPages},
	{name: "startup", about: "from starting the process until it is ready", onEachStore: startup},
	{name: "spans", about: "spans until queryable, beside the OpenTelemetry Collector", once: spansBesideCollector},
	{name: "trace", about: "a trace by its id, beside the Collector's table", once: traceByID},
	{name: "proof", about: "receipt to inclusion proof, beside Tessera", once: inclusionProofs},
	{name: "soak", about: "memory under claims, spans and reads; runs only by name", once: soak, byName: true},
	{name: "scale", about: "why, a decision and lineage walks, on the full store and a tenth of it", acrossSizes: scale},
	{name: "fill", about: "only filling the full store and its tenth, for --stores; runs only by name", acrossSizes: onlyFill, byName: true},
	{name: "large/source", about: "commands and pages on a source of 100,000 items", once: largeInput("items", 100_000, largeSource), byName: true},
	{name: "large/open", about: "opening, listing, restarting and expiring 10,000 open runs", once: largeInput("open runs", 10_000, largeOpen), byName: true},
	{name: "large/contracts", about: "commands, pages and MCP with 1,000 contracts", once: largeInput("contracts", 1000, largeContracts), byName: true},
	{name: "large/trace", about: "commands and pages on a trace of 50,000 spans", once: largeInput("spans", 50_000, largeTrace), byName: true},
	{name: "large/labels", about: "recording and importing 10,000 labels", once: largeInput("labels", 10_000, largeLabels), byName: true},
	{name: "large/export", about: "export and audit of the full store", acrossSizes: largeStore(largeExport), byName: true},
	{name: "prov", about: "only the PROV export of large/export", acrossSizes: largeStore(largePROV), byName: true},
	{name: "large/endpoints", about: "every operation of the API on the full store", acrossSizes: largeStore(largeEndpoints), byName: true},
	{name: "backup", about: "a backup of the running server, and its restore; runs only by name", onEachStore: backupAndRestore, byName: true},
	{name: "code", about: "a coding agent's wait at a prompt, and its verdict beside the tests alone", once: code},
	{name: "browser", about: "checks of a web page each second, beside plain Playwright", once: browserChecks},
	{name: "memory", about: "memory over many checks in a browser", once: browserMemory},
}, fairBenchmarks()...)

type settings struct {
	rounds                         int
	runs, claims, senders, samples int
	pages, memoryChecks            int
	spans, spanSenders             int
	soak, flood                    time.Duration
	seed                           uint64
	timeout                        time.Duration
	profiles, library, command     string
	stores                         string
}

func main() {
	engine.RunIfChild()
	run := measure
	if len(os.Args) == 4 && os.Args[1] == serveCommand {
		run = func(ctx context.Context) error { return serve(ctx, os.Args[2], os.Args[3]) }
	}
	if len(os.Args) == 4 && os.Args[1] == collectCommand {
		run = func(ctx context.Context) error { return collect(ctx, os.Args[2], os.Args[3]) }
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func parseArguments() (s settings, chosen []benchmark, err error) {
	pflag.IntVar(&s.rounds, "rounds", 3, "how often Readback and a peer take turns")
	pflag.IntVar(&s.runs, "runs", 1_000_000, "finished runs in the full store; 0 measures only the empty one")
	pflag.IntVar(&s.claims, "claims", 20_000, "claims in each throughput measurement")
	pflag.IntVar(&s.senders, "senders", 256, "concurrent senders")
	pflag.IntVar(&s.samples, "samples", 300, "samples in each latency measurement")
	pflag.IntVar(&s.pages, "pages", 200, "checks in each measurement of a browser")
	pflag.IntVar(&s.memoryChecks, "memory-checks", 1000, "browser checks over which memory is followed")
	pflag.IntVar(&s.spanSenders, "span-senders", spanSenders, "concurrent senders of spans")
	pflag.IntVar(&s.spans, "spans", 1_024_000, "spans in each measurement of them")
	pflag.DurationVar(&s.soak, "soak", 20*time.Minute, "how long soak lasts, which is added to --timeout")
	pflag.DurationVar(&s.flood, "flood", 20*time.Second, "how long each flood of fair lasts")
	pflag.Uint64Var(&s.seed, "seed", 0, "repeat the inputs of an earlier run (default: a fresh seed)")
	pflag.DurationVar(&s.timeout, "timeout", time.Hour, "give up after this long")
	pflag.StringVar(&s.profiles, "cpuprofile", "", "a `folder` for CPU profiles of the server, one for each throughput measurement")
	pflag.StringVar(&s.stores, "stores", "", "a `folder` in which filled stores are kept, and found again by later runs")
	pflag.StringVar(&s.library, "engine-library", os.Getenv("READBACK_ENGINE_LIBRARY"), "a libchdb.so to embed, so that none is fetched")
	pflag.StringVar(&s.command, "command", "", "the absolute path of a readback command to time, so that none is built")
	pflag.Usage = func() {
		fmt.Fprintln(os.Stderr, "Usage: go -C bench run . [flags] [name...]")
		for _, b := range benchmarks {
			fmt.Fprintf(os.Stderr, "  %-18s %s\n", b.name, b.about)
		}
		pflag.PrintDefaults()
	}
	pflag.Parse()
	if s.runs < 0 || min(s.rounds, s.claims, s.senders, s.samples, s.pages, s.memoryChecks) < 1 {
		return s, nil, errors.New("--rounds, --claims, --senders, --samples, --pages and --memory-checks must be at least 1, and --runs at least 0")
	}
	if min(s.spans, s.spanSenders) < 1 || s.soak < soakPeriods*time.Second {
		return s, nil, errors.New("--spans and --span-senders must be at least 1, and --soak at least 10s")
	}
	if slices.Contains(pflag.Args(), "soak") {
		s.timeout += s.soak
	}
	if !pflag.CommandLine.Changed("seed") {
		s.seed = rand.Uint64()
	}
	for _, name := range pflag.Args() {
		// The name before a slash stands for all that share it.
		named := slices.DeleteFunc(slices.Clone(benchmarks), func(b benchmark) bool { return !strings.HasPrefix(b.name+"/", name+"/") })
		if len(named) == 0 {
			return s, nil, fmt.Errorf("there is no benchmark %q; --help lists them", name)
		}
		chosen = append(chosen, named...)
	}
	if chosen == nil {
		chosen = slices.DeleteFunc(slices.Clone(benchmarks), func(b benchmark) bool { return b.byName })
	}
	return s, chosen, nil
}

func measure(ctx context.Context) error {
	s, chosen, err := parseArguments()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	if s.library == "" {
		if s.library, err = engine.Library(ctx, os.Stderr); err != nil {
			return err
		}
	}
	fmt.Printf("seed %d, %d CPUs, %s/%s, %s\n", s.seed, runtime.NumCPU(), runtime.GOOS, runtime.GOARCH, runtime.Version())
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	return errors.Join(measureAll(ctx, s, table, chosen), table.Flush())
}

// measureAll makes only the stores that the chosen benchmarks need.
func measureAll(ctx context.Context, s settings, table io.Writer, chosen []benchmark) error {
	withStore := func(runs int, work func(*stage) error) (err error) {
		store := &stage{settings: s, filled: runs, table: table}
		defer func() { err = errors.Join(err, store.close()) }()
		if err := store.open(ctx); err != nil {
			return fmt.Errorf("preparing the %s store: %w", store.label(), err)
		}
		if !store.isKept() {
			return work(store)
		}
		return errors.Join(work(store), store.keep())
	}
	var each, across []benchmark
	for _, b := range chosen {
		switch {
		case b.onEachStore != nil:
			each = append(each, b)
		case b.acrossSizes != nil:
			across = append(across, b)
		default:
			if err := withStore(0, func(own *stage) error { return b.once(ctx, own) }); err != nil {
				return fmt.Errorf("%s: %w", b.name, err)
			}
		}
	}
	if across != nil && s.runs > 0 && s.runs < fewestFilled {
		return fmt.Errorf("%s needs --runs of at least %d", across[0].name, fewestFilled)
	}
	if each != nil {
		if err := withStore(0, func(empty *stage) error { return measureStore(ctx, empty, each) }); err != nil {
			return err
		}
	}
	if s.runs == 0 || each == nil && across == nil {
		return nil
	}
	return withStore(s.runs, func(full *stage) error {
		if across != nil {
			if err := withStore(s.runs/10, func(tenth *stage) error { return measureSizes(ctx, tenth, full, across) }); err != nil {
				return err
			}
		}
		return measureStore(ctx, full, each)
	})
}

func measureSizes(ctx context.Context, tenth, full *stage, chosen []benchmark) error {
	tenth.server.awaitRest(ctx)
	full.server.awaitRest(ctx)
	for _, b := range chosen {
		if err := b.acrossSizes(ctx, tenth, full); err != nil {
			return fmt.Errorf("%s: %w", b.name, err)
		}
	}
	return tenth.checkStored(ctx)
}

func measureStore(ctx context.Context, s *stage, chosen []benchmark) error {
	for _, b := range chosen {
		if err := b.onEachStore(ctx, s); err != nil {
			return fmt.Errorf("%s on the %s store: %w", b.name, s.label(), err)
		}
	}
	return s.checkStored(ctx)
}
