package client_test

import (
	"encoding/json"
	"math"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strconv"
	"testing"

	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/testkit/must"
)

// Export guesses where pages begin. No wrong guess may drop a run or repeat one.
func TestAnExportHasEachRunOnceHoweverPagesEnd(t *testing.T) {
	for name, c := range map[string]struct {
		newest, before int
		matches        func(position int) bool
		// endsPage marks runs so large that a page stops at them.
		endsPage int
	}{
		"all runs":            {newest: 6200, matches: func(int) bool { return true }},
		"from the middle":     {newest: 9000, before: 7001, matches: func(int) bool { return true }},
		"a gap":               {newest: 9000, matches: func(p int) bool { return p != 5000 && (p < 2000 || p > 2500) }},
		"only the newer ones": {newest: 9000, matches: func(p int) bool { return p > 5800 }},
		"every third":         {newest: 9000, matches: func(p int) bool { return p%3 == 0 }},
		"short pages":         {newest: 9000, matches: func(int) bool { return true }, endsPage: 4321},
		"none":                {matches: func(int) bool { return true }},
	} {
		pageAt := func(before, limit, endsPage int) (page rpc.ExportPage) {
			if before == 0 {
				before = c.newest + 1
			}
			for p := before - 1; p > 0 && page.Next == 0; p-- {
				if !c.matches(p) {
					continue
				}
				if page.Lines, page.Runs = append(page.Lines, strconv.AppendInt(nil, int64(p), 10)), page.Runs+1; page.Runs == limit || p == endsPage {
					page.Next = uint64(p)
				}
			}
			return page
		}
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			before, _ := strconv.Atoi(r.FormValue("before"))
			_ = json.NewEncoder(w).Encode(pageAt(before, must.Get(strconv.Atoi(r.FormValue("limit"))), c.endsPage))
		}))
		var got []json.RawMessage
		for page, err := range (client.API{URL: server.URL}).Export(t.Context(), url.Values{"before": {strconv.Itoa(c.before)}}) {
			must.OK(t, err)
			got = append(got, page.Lines...)
		}
		server.Close()
		if want := pageAt(c.before, math.MaxInt, 0).Lines; !slices.EqualFunc(got, want, slices.Equal) {
			t.Errorf("%s: got %d runs, want %d in order", name, len(got), len(want))
		}
	}
}
