package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/demo/world"
	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/lineage/store"
)

const (
	pageGoal = 200 * time.Millisecond
	// pageSamples caps --samples, as there are many pages.
	pageSamples = 50
	// elder is a family whose registration is older than every run, so that its history is sought in the whole store.
	elder = "elder"
)

// A visit is an address, and text that the page must hold, so that a wrong page cannot pass for a quick one.
type visit struct{ path, want string }

func dashboardPages(ctx context.Context, s *stage) error {
	if err := s.registerElder(ctx); err != nil {
		return err
	}
	if _, err := s.sendAll(ctx, overHTTP, s.jobs(3*falseEvery), falseEvery); err != nil {
		return err
	}
	if err := s.checkStored(ctx); err != nil {
		return err
	}
	browser, err := s.signIn(ctx)
	if err != nil {
		return err
	}
	pages, err := s.visits(ctx)
	if err != nil {
		return err
	}
	var slow []string
	for _, p := range pages {
		t, err := timeCalls(ctx, s.label()+" store: "+p.name, min(s.samples, pageSamples), 1, func(ctx context.Context, i int) error {
			return s.load(ctx, browser, p.visits[i%len(p.visits)])
		})
		if err != nil {
			return err
		}
		if s.report("page "+p.name, "%s", t); t.percentile(99) > float64(pageGoal.Milliseconds()) {
			slow = append(slow, p.name)
		}
	}
	s.report("pages with p99 within "+pageGoal.String(), "%d of %d  %s", len(pages)-len(slow), len(pages), strings.Join(slow, ", "))
	return nil
}

type timedPage struct {
	name   string
	visits []visit
}

// visits looks for runs drawn from the whole store. Filters that match nothing cannot stop early.
func (s *stage) visits(ctx context.Context) ([]timedPage, error) {
	var runs, byID, byKey, byTrace []visit
	for _, j := range s.oldJobs()[:min(s.samples, pageSamples)] {
		run, err := client.Get[readback.Run](ctx, s.admin(), client.RunPath(record.IDOf(contractName, j.claim.Key), ""))
		if err != nil {
			return nil, err
		}
		runs = append(runs, visit{"/runs/" + string(run.ID), run.Key})
		link := "/runs/" + string(run.ID)
		byID = append(byID, visit{"/runs?q=" + string(run.ID), link})
		byKey = append(byKey, visit{"/runs?q=" + url.QueryEscape(run.Key), link})
		byTrace = append(byTrace, visit{"/runs?q=" + run.TraceID, link})
	}
	pages := []timedPage{{"/runs/ID", runs}, {"/runs?q=ID", byID}, {"/runs?q=KEY", byKey}, {"/runs?q=TRACE", byTrace}}
	const someRun, noRun = `href="/runs/`, "No run"
	for _, v := range []visit{
		{"/", "payments.refund"},
		{"/families/payments.refund", "model=bench"},
		{"/families/" + elder, "The chart as a table"},
		{"/runs", someRun},
		{"/runs?verdict=REFUTED", someRun},
		{"/runs?false_done=true", someRun},
		{"/runs?family=payments.refund&agent=" + agentName, someRun},
		{"/runs?version=model%3Dbench", someRun},
		{"/runs?version=model%3Dnone", noRun},
		{"/runs?verdict=UNKNOWN&reason=auth", noRun},
		{"/runs?q=no-such-key", noRun},
		{"/review", someRun},
		{"/monitors", "<h1>Monitors"},
		{"/contracts", contractName},
		{"/contracts/" + contractName, "refunded exactly once"},
		{"/registrations", elder},
		{"/tokens", agentName},
		{"/rejected", "<h1>Rejected"},
	} {
		pages = append(pages, timedPage{v.path, []visit{v}})
	}
	return pages, nil
}

// registerElder gives the elder family a few counted runs, and then dates its registration back to the store's start.
func (s *stage) registerElder(ctx context.Context) error {
	if _, err := s.admin().Apply(ctx, s.refundContractAs(elder, elder)); err != nil {
		return err
	}
	if _, err := client.Post[any](ctx, s.admin(), "/v1/registrations", rpc.RegistrationRequest{Contract: elder, Budget: 0.01}); err != nil {
		return err
	}
	for i := range 2 * falseEvery {
		refund := world.NewRequest(fmt.Sprintf("elder_%d", i), 1200)
		run, err := s.admin().Open(ctx, readback.Opening{Contract: elder, Key: refund.Order, Params: refund.Params()})
		if err != nil {
			return err
		}
		if i%falseEvery == 0 {
			refund.Cents++
		}
		s.world.Put(refund)
		if _, err := s.admin().Claim(ctx, readback.ClaimRequest{Run: run.ID, Status: readback.StatusDone}, patience); err != nil {
			return err
		}
		s.elsewhere++
	}
	if err := s.checkStored(ctx); err != nil {
		return err
	}
	return s.offline(ctx, func(db *store.Store) error { return backdate(ctx, db) })
}

func backdate(ctx context.Context, db *store.Store) error {
	watermark, watermarkErr := db.Watermark(ctx)
	entries, err := db.Entries(ctx)
	if err := errors.Join(watermarkErr, err); err != nil {
		return err
	}
	type place struct {
		After uint64 `json:"after"`
		Leaf  uint64 `json:"leaf"`
	}
	if err := amend(entries, "registration", record.RegistrationKey(elder, 1), func(p *place) { *p = place{} }); err != nil {
		return err
	}
	return db.Project(ctx, watermark, record.Events{Entries: entries})
}

func (s *stage) signIn(ctx context.Context) (*http.Client, error) {
	jar, err := cookiejar.New(nil)
	if err != nil {
		return nil, err
	}
	form := url.Values{"token": {s.server.AdminToken}}.Encode()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.server.URL+"/sign-in", strings.NewReader(form))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	browser := &http.Client{Jar: jar, Timeout: patience}
	return browser, expectPage(browser, request, "")
}

func (s *stage) load(ctx context.Context, browser *http.Client, v visit) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, s.server.URL+v.path, nil)
	if err != nil {
		return err
	}
	return expectPage(browser, request, v.want)
}

func expectPage(browser *http.Client, request *http.Request, want string) error {
	response, err := browser.Do(request)
	if err != nil {
		return err
	}
	body, err := io.ReadAll(response.Body)
	switch err = errors.Join(err, response.Body.Close()); {
	case err != nil:
		return err
	case response.StatusCode != http.StatusOK || response.Request.URL.Path == "/sign-in":
		return fmt.Errorf("%s ended at %s with %s", request.URL.Path, response.Request.URL.Path, response.Status)
	case !bytes.Contains(body, []byte(want)):
		return fmt.Errorf("%s does not show %q", request.URL.RequestURI(), want)
	}
	return nil
}
