package dashboards

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/internal/service"
)

// runFields are the names in the address of the list of runs. They are those of the API.
var runFields = []string{"q", "verdict", "false_done", "family", "registration", "version", "versions", "agent", "reason", "since", "until", "contract", "contract_digest", "key", "state", "before", "limit"}

// runListing is a page of runs, or why there is none.
type runListing struct {
	rpc.RunList
	query    url.Values
	families []string
	refusal  string
}

func (d *Dashboard) runsPage(w http.ResponseWriter, r *http.Request, by readback.Token) error {
	list := runListing{query: chosen(r.Form, runFields...)}
	// A form sends its empty fields too, which would clutter an address that is meant for sharing.
	if slices.ContainsFunc(runFields, func(name string) bool { return r.Form.Has(name) && !list.query.Has(name) }) {
		return seeOther(w, r, withQuery("/runs", list.query))
	}
	p := page{Title: "Runs", Section: "/runs", Assets: []string{"runlist.css", "runlist.js"}}
	filter, err := runFilterOf(list.query)
	if err == nil {
		list.RunList, err = service.ListRuns.Call(r.Context(), d.service, by, filter)
	}
	if problem, ok := errors.AsType[*readback.Problem](err); ok && problem.Status == http.StatusUnprocessableEntity {
		list.refusal, p.Status = problem.Detail, problem.Status
	} else if err != nil {
		return err
	}
	if filter.Find != "" && len(list.query) == 1 && len(list.Runs) == 1 {
		return seeOther(w, r, "/runs/"+string(list.Runs[0].ID))
	}
	if list.families, err = d.familyChoices(r.Context(), by, filter.Family); err != nil {
		return err
	}
	return d.render(w, r, by, p, runListView(list))
}

// liveRuns gives the results alone, for the page to poll.
func (d *Dashboard) liveRuns(w http.ResponseWriter, r *http.Request, by readback.Token) error {
	list := runListing{query: chosen(r.Form, runFields...)}
	filter, err := runFilterOf(list.query)
	if err != nil {
		return err
	}
	if list.RunList, err = d.service.StoredRuns(r.Context(), by, filter); err != nil {
		return err
	}
	return renderBare(w, r, http.StatusOK, runResults(list))
}

func runFilterOf(query url.Values) (rpc.RunFilter, error) {
	f := rpc.RunFilter{
		Find: query.Get("q"), Verdict: query.Get("verdict"), Family: query.Get("family"), Version: query.Get("version"), Versions: query.Get("versions"),
		Agent: query.Get("agent"), Reason: readback.Reason(query.Get("reason")), Since: query.Get("since"), Until: query.Get("until"),
		Contract: query.Get("contract"), ContractDigest: query.Get("contract_digest"), Key: query.Get("key"), State: readback.State(query.Get("state")),
	}
	var err error
	if f.FalseDone, err = strconv.ParseBool(cmp.Or(query.Get("false_done"), "false")); err != nil {
		return f, readback.Problemf(http.StatusUnprocessableEntity, "false_done must be true or false")
	}
	if f.Registration, err = wholeNumber(query, "registration"); err != nil {
		return f, err
	}
	before, err := wholeNumber(query, "before")
	if err != nil {
		return f, err
	}
	f.Before = uint64(before)
	f.Limit, err = wholeNumber(query, "limit")
	return f, err
}

// wholeNumber reads a field that may be absent, as 0.
func wholeNumber(query url.Values, name string) (int, error) {
	n, err := strconv.Atoi(cmp.Or(query.Get(name), "0"))
	if err != nil || n < 0 {
		return 0, readback.Problemf(http.StatusUnprocessableEntity, "%s must be a whole number, not %.100q", name, query.Get(name))
	}
	return n, nil
}

// familyChoices lists the contracts' families, and the current one, which may have lost its last contract.
func (d *Dashboard) familyChoices(ctx context.Context, by readback.Token, current string) ([]string, error) {
	list, err := service.ListContracts.Call(ctx, d.service, by, struct{}{})
	var names []string
	if current != "" {
		names = append(names, current)
	}
	for _, c := range list.Contracts {
		names = append(names, c.Family)
	}
	slices.Sort(names)
	return slices.Compact(names), err
}

// from is the address of these filters at a path, continuing before a position, or from the newest run for 0.
func (l runListing) from(path string, before uint64) string {
	query := maps.Clone(l.query)
	if query.Del("before"); before > 0 {
		query.Set("before", strconv.FormatUint(before, 10))
	}
	return withQuery(path, query)
}

func (l runListing) falseDone() bool {
	filter, _ := runFilterOf(l.query) // a bad filter is shown as the refusal
	return filter.FalseDone
}

func reasonChoices() (names []string) {
	for _, reason := range readback.Reasons() {
		names = append(names, string(reason))
	}
	return names
}

// listedName is a run's key, or the start of its id where the key is withheld.
func listedName(id readback.RunID, key string) string { return cmp.Or(key, string(id[:8])) }
