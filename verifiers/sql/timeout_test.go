package sql_test

import (
	"strings"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/readback/readback/contract"
	"github.com/readback/readback/internal/testkit/postgres"
	"github.com/readback/readback/internal/testkit/trial"
	"github.com/readback/readback/verifiers/reading"
	"github.com/readback/readback/verifiers/sql"
)

func TestEndlessQuery(t *testing.T) {
	c, err := trial.Parse(`{sql: {dsn: "${secret:DB}", query: "SELECT pg_sleep(3600)"}}`)
	if err != nil {
		t.Fatal(err)
	}
	reads, err := c.Sources()[0].Plan(contract.Facts{Params: []byte(`{"x":"x"}`)}, nil)
	if err != nil {
		t.Fatal(err)
	}
	rung := sql.Rung.Open(&reading.Env{Clock: clockwork.NewRealClock(), Timeout: 200 * time.Millisecond})
	defer rung.Close()
	_, err = rung.Read(t.Context(), reading.Job{Source: c.Sources()[0], Read: reads[0], Meter: new(reading.Meter), Network: reading.NewLimiter(clockwork.NewRealClock(), nil).Pass("", 0, func(time.Time) {}), Secrets: map[string]string{"DB": postgres.Start(t).DSN}})
	if err == nil || !strings.Contains(err.Error(), "took") {
		t.Errorf("got %v", err)
	}
}
