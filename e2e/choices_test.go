package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/testkit/must"
)

func (d *ticketDesk) standing() readback.Standing {
	d.t.Helper()
	family, err := client.Get[readback.Family](d.t.Context(), d.reviewer, "/v1/families/ticket")
	must.OK(d.t, err)
	return family.Registrations[0]
}

func (d *ticketDesk) register() {
	d.t.Helper()
	_, err := client.Post[readback.Standing](d.t.Context(), d.Admin, "/v1/registrations", []byte(`{"contract":"ticket","budget":0.6,
		"gates":{"scheduled_runs":0,"negatives":30,"labels":40},"action_budget":0.2,
		"pairs":[{"operation":"CLICK","target":"close"},{"operation":"CLICK","target":"delete"}]}`))
	must.OK(d.t, err)
}

func (d *ticketDesk) choose(run readback.Run, key, target string, confidence float64) readback.Choice {
	d.t.Helper()
	choice, err := client.Post[readback.Choice](d.t.Context(), d.agent, client.RunPath(run.ID, "/choices"),
		readback.ChoiceRequest{Key: key, Operation: "CLICK", Target: target, Confidence: &confidence})
	must.OK(d.t, err)
	return choice
}

func (d *ticketDesk) label(by client.API, labels ...rpc.Label) (rpc.LabelCounts, error) {
	return client.Post[rpc.LabelCounts](d.t.Context(), by, "/v1/labels", rpc.LabelList{Labels: labels})
}

func TestChoicesActOnlyOnMeasuredError(t *testing.T) {
	d := newTicketDesk(t)
	d.register()
	var labels []rpc.Label
	for i := range 30 {
		d.finish(d.Admin, d.open(d.Admin, fmt.Sprint("negative", i), true), "open")
		run := d.open(d.agent, fmt.Sprint(i), false)
		for key, target := range map[string]string{"a": "close", "b": "close", "c": "delete"} {
			if c := d.choose(run, key, target, 1); c.Answer != readback.AnswerEscalate || c.Bound != 1 {
				t.Fatalf("with no labels: %+v", c)
			}
			labels = append(labels, rpc.Label{Run: run.ID, Key: key, Correct: new(target == "close" || i > 2)})
		}
		d.finish(d.agent, run, "closed")
	}
	unlabelled := func() int {
		list, err := client.Get[rpc.ChoiceList](t.Context(), d.reviewer, "/v1/choices/unlabelled?limit=200")
		must.OK(t, err)
		return len(list.Choices)
	}
	_, err := d.label(d.agent, labels...)
	wantRefusal(t, err, 403, "may not")
	_, err = d.label(d.reviewer, append(labels[:90:90], rpc.Label{Run: labels[89].Run, Key: "z", Correct: new(true), Line: 92})...)
	wantRefusal(t, err, 422, "line 92")
	if s := d.standing(); s.Decision != readback.Hold || s.Progress.Labels != 0 || unlabelled() != 90 {
		t.Fatalf("after refused labels: %+v", s)
	}
	for _, want := range []rpc.LabelCounts{{Added: 90}, {Unchanged: 90}} {
		if got, err := d.label(d.reviewer, labels...); err != nil || got != want {
			t.Fatalf("got %+v, %v; want %+v", got, err, want)
		}
	}
	d.restart()
	s := d.standing()
	if s.Decision != readback.Promote || s.Progress.Labels != 90 || unlabelled() != 0 {
		t.Fatalf("after labels: %+v", s)
	}

	run := d.open(d.agent, "live", false)
	if c := d.choose(run, "1", "delete", 0.82); c.Answer != readback.AnswerEscalate || c.Bound <= 0.2 || c.Bound == 1 || c.Budget != 0.2 || *c.Confidence != 0.82 {
		t.Errorf("82%% confident with a bound over budget: %+v", c)
	}
	if c := d.choose(run, "2", "close", 0.01); c.Answer != readback.AnswerAct || c.Bound > 0.2 {
		t.Errorf("a promoted pair: %+v", c)
	}
	if c := d.choose(run, "3", "unlisted", 1); c.Answer != readback.AnswerEscalate || c.Bound != 1 {
		t.Errorf("an unlisted pair: %+v", c)
	}
	repeat, err := d.agent.Open(t.Context(), readback.Opening{Contract: "ticket", Key: "repeat", Params: run.Params})
	must.OK(t, err)
	if c := d.choose(repeat, "1", "close", 1); c.Answer != readback.AnswerEscalate || !strings.Contains(c.Why, "does not count") {
		t.Errorf("a run that cannot count: %+v", c)
	}
	for body, status := range map[string]int{
		`{"key":"2","operation":"TYPE"}`: 409, `{"key":"4","operation":"CLICK","target":"Dear Ann, your"}`: 422,
		`{"key":"4","operation":"CLICK","request":"page"}`: 400, `{"key":"4","operation":"CLICK","confidence":82}`: 422,
	} {
		_, err := client.Post[readback.Choice](t.Context(), d.agent, client.RunPath(run.ID, "/choices"), []byte(body))
		wantRefusal(t, err, status, "")
	}
	_, err = client.Post[readback.Choice](t.Context(), client.API{URL: d.URL, Token: run.Capability}, client.RunPath(run.ID, "/choices"), []byte(`{"key":"5","operation":"DONE"}`))
	must.OK(t, err)

	flow, err := client.Get[rpc.Workflow](t.Context(), d.reviewer, "/v1/workflow?family=ticket&family=ticket")
	if err != nil || len(flow.Steps) != 2 || flow.Steps[0].Upper != s.Upper || flow.Upper != min(1, 2*s.Upper) {
		t.Errorf("twice a step bounded by %v: %+v, %v", s.Upper, flow, err)
	}

	for i := range labels {
		labels[i].Correct = new(!*labels[i].Correct)
	}
	if got, err := d.label(d.reviewer, labels...); err != nil || got != (rpc.LabelCounts{Worsened: 87, KeptWrong: 3}) || d.standing().Progress.Labels != 90 {
		t.Errorf("the opposite labels gave %+v, %v", got, err)
	}
	if c := d.choose(run, "2", "close", 0.01); c.Answer != readback.AnswerEscalate || !strings.Contains(c.Why, "60 wrong of 60") {
		t.Errorf("an act that is no longer earned, sent again: %+v", c)
	}
	convicted := d.open(d.agent, "convicted", false)
	_, err = client.Post[readback.EffectAnswer](t.Context(), d.agent, client.RunPath(convicted.ID, "/effects"), []byte(`{"key":"k","operation":"purge","outcome":"done"}`))
	must.OK(t, err)
	if c := d.choose(convicted, "1", "close", 1); c.Answer != readback.AnswerEscalate || !strings.Contains(c.Why, "refutes") {
		t.Errorf("a run that can only be refuted: %+v", c)
	}
}

func TestNobodyLabelsTheirOwnChoice(t *testing.T) {
	d := newTicketDesk(t)
	run := d.open(d.agent, "a", false)
	_, err := client.Post[readback.Choice](t.Context(), d.Admin, client.RunPath(run.ID, "/choices"), []byte(`{"key":"1","operation":"DONE"}`))
	must.OK(t, err)
	_, err = d.label(d.Admin, rpc.Label{Run: run.ID, Key: "1", Correct: new(true)})
	wantRefusal(t, err, 403, "did the work")

	run, err = d.Admin.Open(t.Context(), readback.Opening{Contract: "ticket", Key: "b", Params: run.Params, Agent: run.Agent})
	must.OK(t, err)
	_, err = client.Post[readback.Choice](t.Context(), client.API{URL: d.URL, Token: run.Capability}, client.RunPath(run.ID, "/choices"), []byte(`{"key":"1","operation":"DONE"}`))
	must.OK(t, err)
	_, err = d.label(d.Admin, rpc.Label{Run: run.ID, Key: "1", Correct: new(true)})
	wantRefusal(t, err, 403, "opened it")
}

func TestReviewsOnlyWorsenTheCounts(t *testing.T) {
	d := newTicketDesk(t)
	d.reviewed(d.work("unregistered", "closed"), readback.ReviewOverturn, readback.Refuted)
	d.register()
	run := d.reviewed(d.work("a", "closed"), readback.ReviewOverturn, readback.Refuted)
	run = d.reviewed(d.reviewed(run, readback.ReviewOverturn, readback.Unknown), readback.ReviewReread, readback.Verified)
	if s := d.standing(); s.Progress.Negatives != 0 || s.Runs != 1 || s.Failures != 1 || s.FalseAccepts != 2 {
		t.Errorf("got %+v", s)
	}
	d.reviewed(run, readback.ReviewOverturn, readback.Refuted)
	if s := d.standing(); s.Failures != 1 || s.FalseAccepts != 2 {
		t.Errorf("a run overturned twice counts twice: %+v", s)
	}
}
