package dashboards

import (
	"net/http"
	"regexp"
	"strconv"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/csvrows"
	"github.com/readback/readback/internal/present/say"
	"github.com/readback/readback/internal/service"
)

const csvPage = 1000

var csvColumns = []string{"id", "opened_at", "verdict", "claim", "false_done", "family", "contract", "key", "agent", "versions", "trace_id", "summary"}

// runsCSV sends every run that passes the filter, a page at a time.
func (d *Dashboard) runsCSV(w http.ResponseWriter, r *http.Request, by readback.Token) error {
	filter, err := runFilterOf(r.Form)
	if err != nil {
		return err
	}
	filter.Limit = csvPage
	list, err := service.ListRuns.Call(r.Context(), d.service, by, filter)
	if err != nil {
		return err
	}
	file := newCSVFile(w, "runs.csv", csvColumns)
	for err == nil {
		var rows [][]string
		for _, run := range list.Runs {
			rows = append(rows, csvRow(run))
		}
		if err = file.add(rows); err != nil {
			break
		}
		if list.Next == 0 {
			return nil
		}
		filter.Before = list.Next
		list, err = d.service.StoredRuns(r.Context(), by, filter)
	}
	file.abort()
	return err
}

func csvRow(run readback.Run) []string {
	var verdict, claim string
	if run.Verdict != nil {
		verdict = run.Verdict.String()
	}
	if run.Claim != nil {
		claim = say.Status(run.Claim.Status, run.Claim.Inferred)
	}
	trace := run.TraceID
	if digitsAlone.MatchString(trace) {
		trace = csvrows.AsText(trace)
	}
	return []string{
		string(run.ID), run.OpenedAt.UTC().Format(time.RFC3339), verdict, claim, strconv.FormatBool(run.FalseDone()),
		csvrows.AsText(run.Family), csvrows.AsText(run.Contract), csvrows.AsText(run.Key), csvrows.AsText(run.Agent),
		csvrows.AsText(say.Versions(run.Versions)), trace, csvrows.AsText(run.Summary),
	}
}

var digitsAlone = regexp.MustCompile(`^\d+(e\d+)?$`)
