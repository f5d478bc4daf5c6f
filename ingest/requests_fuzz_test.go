package ingest_test

import (
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/readback/readback"
	"github.com/readback/readback/ingest"
	"github.com/readback/readback/internal/wire"
)

const seedOpening = `"contract":"refund","key":"k é","params":{"z":1.50,"a":[9007199254740993,{"b":null}],"t":"\u00e9\ud83d\ude00"},"versions":{"model":"m"},` +
	`"trace_id":"0AF7651916CD43DD8448EB211C80319C","parent":"00000000-0000-4000-8000-00000000000A","agent":"bot","negative":true`

// fuzzRequest holds a reader to two rules. A refusal blames the sender, who would retry any other for ever.
// And what is taken is canonical: it reads the same when it is sent on to the writer, or sent again.
func fuzzRequest[T any](f *testing.F, check func(T) (T, error), holds func(T) bool) {
	read := func(body []byte) (T, error) {
		request, err := ingest.Decode[T](body)
		if err != nil {
			return request, err
		}
		return check(request)
	}
	f.Add([]byte("\xff\xfe{\x00}\x00"))
	f.Add([]byte(`{"key":"a","key":"b"}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		request, err := read(body)
		if err != nil {
			problem, ok := errors.AsType[*readback.Problem](err)
			if !ok || problem.Status < http.StatusBadRequest || problem.Status >= http.StatusInternalServerError || problem.Detail == "" {
				t.Fatalf("refused with %#v", err)
			}
			if _, err := wire.Marshal(problem); err != nil {
				t.Fatalf("the refusal cannot be sent: %v", err)
			}
			return
		}
		sent, err := wire.Marshal(request)
		if err != nil || !holds(request) {
			t.Fatalf("took %+v: %v", request, err)
		}
		again, err := read(sent)
		if diff := cmp.Diff(request, again, cmpopts.EquateEmpty()); err != nil || diff != "" {
			t.Errorf("%s reads differently: %v\n%s", sent, err, diff)
		}
	})
}

func namesARun(o readback.Opening) bool {
	return o.Contract != "" && o.Key != "" && len(o.Key) <= 512 && !strings.ContainsAny(o.Contract+o.Key, "\x00\n") && (o.Params == nil || o.Params[0] == '{')
}

func FuzzOpening(f *testing.F) {
	f.Add([]byte("{" + seedOpening + "}"))
	f.Add([]byte("\ufeff" + `{"contract":"c","key":"k","params":{"n":1e400,"m":-0.0}}` + "\r\n"))
	fuzzRequest(f, ingest.Opening, namesARun)
}

func FuzzClaim(f *testing.F) {
	f.Add([]byte("{" + seedOpening + `,"status":"done","output":{"refund":"re_1"}}`))
	f.Add([]byte(`{"run":"urn:uuid:00000000-0000-4000-8000-00000000000A","status":"failed","output_text":{"n":"1"}}`))
	f.Add([]byte(`{"run":"00000000000040008000000000000000","status":"unknown","output":{},"versions":{}}`))
	fuzzRequest(f, ingest.Claim, func(c readback.ClaimRequest) bool {
		return (c.Run != "") != namesARun(c.Opening) && (c.Status == "done" || c.Status == "failed" || c.Status == "unknown")
	})
}
