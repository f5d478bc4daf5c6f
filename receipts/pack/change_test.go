package pack

import (
	"testing"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/receipts"
	"github.com/readback/readback/verifiers/rungs"
)

func TestAForgedChangeFails(t *testing.T) {
	monitor := must.Get(rungs.Format.Parse("", []byte(`{name: count, sources: {rows: {http: {url: "https://a.example/"}, key: item.id}}, watch: [{source: rows, fields: [v]}]}`)))
	const before, now, cause = `[{"id":1,"v":1}]`, `[{"id":1,"v":2}]`, "not the one that the evidence gives"
	packed := func(baseline string, forge func(*readback.Run)) ([]byte, Trust) {
		s, digest := newIssuer("[1]"), receipts.Digest(salt, []byte(before))
		j := monitor.Judge(contract.Facts{Baselines: []contract.Baseline{
			{Source: "rows", Value: []byte(before), Baseline: readback.Baseline{Run: "earlier", Digest: digest, Compared: digest}},
		}}, rows(now))
		r := &s.run
		r.ContractDigest, r.Params, r.Before, r.Checks, r.Sources, r.Change = monitor.Digest, []byte(`{}`), nil, j.Checks, j.Sources, j.Change
		forge(r)
		c := s.issue(j.Verdict).contents()
		c.Contract, c.Baselines = monitor.Canonical(), map[string][]byte{"rows": []byte(baseline)}
		return must.Get(c.Build(s.signer.SignManifest)), s.trust
	}
	honest := func(*readback.Run) {}
	if _, err := Verify(packed(before, honest)); err != nil {
		t.Fatal(err)
	}
	file, trust := packed(now, honest)
	refused(t, file, trust, "does not have the digest")
	for _, forge := range []func(*readback.Run){
		func(r *readback.Run) {
			c, source := r.Change, &r.Change.Sources[0]
			c.Result, c.Counts, source.Result, source.Counts = readback.Unchanged, readback.ChangeCounts{}, readback.Unchanged, readback.ChangeCounts{}
		},
		func(r *readback.Run) { r.Change.Counts.Removed++ },
		func(r *readback.Run) { r.Change.Sources[0].Result = readback.ChangeBaseline },
	} {
		file, trust := packed(before, forge)
		refused(t, file, trust, cause)
	}
}
