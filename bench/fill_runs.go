package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/readback/readback/internal/record"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/demo/world"
	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/lineage/prov"
	"github.com/readback/readback/receipts"
)

// The shape of a filled store. All of it follows from a run's index, so any answer about it can be checked.
const (
	// families take turns. The first is the refund contract's, and is not registered.
	families = 4
	// refutedEvery is prime, so that each family has its share.
	refutedEvery = 53
	spansPerRun  = 10
	// Runs form chains: each is a stage of the one that is lanes before it, and uses a datum that that one generated.
	lanes       = 63
	chainLength = 12
	// fillPace is less than a run takes to fill, so none is dated in the future.
	fillPace = 10 * time.Microsecond
)

// A cohort is the filled runs of one contract and versions.
type cohort struct {
	contract, family string
	versions         readback.Versions
	registration     int
	// samples went the real way, and models are their records.
	samples map[readback.Verdict]readback.RunID
	models  map[readback.Verdict]*record.Record
	filled  readback.Counts
}

// sampleRefund is what the samples refund. Filled runs put their own names in place of these.
func sampleRefund(order string) world.Request {
	return world.Request{Order: order, Cents: 1200, Currency: "usd", Customer: "cus_sample"}
}

// refundContractAs is the refund contract under other names.
func (s *stage) refundContractAs(name, family string) []byte {
	rename := strings.NewReplacer("name: "+contractName+"\n", "name: "+name+"\n", "family: payments.refund\n", "family: "+family+"\n")
	return []byte(rename.Replace(string(world.RefundContract(s.site.URL, 0, patience))))
}

// foundCohorts registers each family but the first twice, with a prompt for the older half of the store and one for the newer.
func (s *stage) foundCohorts(ctx context.Context) error {
	s.cohorts = []*cohort{{contract: contractName, family: "payments.refund", versions: s.first.claim.Versions}}
	for n := 1; n < families; n++ {
		name, family := fmt.Sprint("shop-", n), fmt.Sprint("shops.", n)
		if _, err := s.admin().Apply(ctx, s.refundContractAs(name, family)); err != nil {
			return err
		}
		for era, prompt := range []string{"older", "newer"} {
			c := &cohort{contract: name, family: family, registration: era + 1, versions: readback.Versions{"model": fmt.Sprint("model-", n), "prompt": prompt}}
			if _, err := client.Post[any](ctx, s.admin(), "/v1/registrations", rpc.RegistrationRequest{Contract: name, Versions: c.versions, Budget: 0.05}); err != nil {
				return err
			}
			s.cohorts = append(s.cohorts, c)
		}
	}
	for _, c := range s.cohorts {
		c.samples, c.models = map[readback.Verdict]readback.RunID{}, map[readback.Verdict]*record.Record{}
		for _, want := range []readback.Verdict{readback.Verified, readback.Refuted} {
			if err := s.sample(ctx, c, want); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *stage) sample(ctx context.Context, c *cohort, want readback.Verdict) error {
	refund := sampleRefund(fmt.Sprintf("ord_%016x", s.random.Uint64()))
	claim := readback.ClaimRequest{Status: readback.StatusDone, Opening: readback.Opening{Contract: c.contract, Key: refund.Order, Params: refund.Params(), Versions: c.versions}}
	if c.registration == 0 {
		addCounts(&s.expected, countOf(want))
	} else { // only a run that opens before its work counts
		run, err := s.agent().Open(ctx, claim.Opening)
		if err != nil {
			return err
		}
		claim.Run, claim.Opening = run.ID, readback.Opening{}
		s.elsewhere++
	}
	if want == readback.Refuted {
		refund.Cents++
	}
	s.world.Put(refund)
	run, err := s.agent().Claim(ctx, claim, patience)
	if err == nil && (run.Verdict == nil || *run.Verdict != want) {
		return fmt.Errorf("a sample of %s should be %s: %s", c.contract, want, run.Summary)
	}
	c.samples[want] = run.ID
	return err
}

func countOf(v readback.Verdict) readback.Counts {
	if v == readback.Refuted {
		return readback.Counts{Runs: 1, Failures: 1, FalseDone: 1}
	}
	return readback.Counts{Runs: 1, Verified: 1}
}

func addCounts(to *readback.Counts, more readback.Counts) {
	to.Runs, to.Verified, to.Failures, to.FalseDone = to.Runs+more.Runs, to.Verified+more.Verified, to.Failures+more.Failures, to.FalseDone+more.FalseDone
}

func (s *stage) cohortOf(i int) *cohort {
	if i%families == 0 {
		return s.cohorts[0]
	}
	return s.cohorts[i%families*2-1+2*i/s.filled]
}

func verdictOf(i int) readback.Verdict {
	if i%refutedEvery == refutedEvery-1 {
		return readback.Refuted
	}
	return readback.Verified
}

// noise is what is random about the filled run with that index, from 0.
func (s *stage) noise(i int) string {
	sum := sha256.Sum256(fmt.Append(nil, s.seed, " ", i))
	return hex.EncodeToString(sum[:])
}

func (s *stage) filledKey(i int) string { return "ord_" + s.noise(i)[:16] }

func (s *stage) filledID(i int) readback.RunID {
	return record.IDOf(s.cohortOf(i).contract, s.filledKey(i))
}

func (s *stage) filledDatum(i int) string { return "summary/" + s.filledKey(i) }

func hasParent(i int) bool { return i/lanes%chainLength > 0 }

// filledJob is the claim that would have made a filled run.
func (s *stage) filledJob(i int) job {
	c, refund := s.cohortOf(i), sampleRefund(s.filledKey(i))
	refund.Customer = "cus_" + s.noise(i)[16:24]
	j := job{want: verdictOf(i), claim: readback.ClaimRequest{
		Status: readback.StatusDone, Opening: readback.Opening{Contract: c.contract, Key: refund.Order, Params: refund.Params(), Versions: c.versions},
	}}
	if hasParent(i) {
		j.claim.Parent = s.filledID(i - lanes)
	}
	return j
}

// signedRun makes a run from its cohort's sample, with its own names, times, evidence, salt and receipt.
func (f *filler) signedRun(i, ordinal int) (*record.Record, record.Leaf, error) {
	model, noise := f.cohortOf(i).models[verdictOf(i)], f.noise(i)
	r := *model
	r.Key = f.filledKey(i)
	r.ID, r.Position = record.IDOf(r.Contract, r.Key), f.counters.Runs+uint64(i)+1
	if hasParent(i) {
		r.Parent = f.filledID(i - lanes)
	}
	for above := i; hasParent(above); above -= lanes {
		r.Ancestors = append(r.Ancestors, r.Position-uint64(i-above+lanes))
	}
	r.TraceID, r.Salt, r.Secret = noise[32:], receipts.NewSalt(), receipts.NewSalt()
	r.Traceparent = "00-" + r.TraceID + "-" + noise[16:32] + "-01"
	handle := record.HandleOf(r.ID)
	r.Lot = binary.BigEndian.Uint32(handle[:])
	if r.Counting.Ordinal != 0 {
		r.Counting.Ordinal, r.Task = ordinal, record.HandleOf(noise[:32])
	}
	later := f.began.Add(time.Duration(i) * fillPace).Sub(model.Receipts[0].IssuedAt)
	r.OpenedAt, r.Deadline, r.Claim = r.OpenedAt.Add(later), r.Deadline.Add(later), new(*r.Claim)
	r.Claim.At = r.Claim.At.Add(later)

	own := func(text []byte) []byte {
		return bytes.ReplaceAll(bytes.ReplaceAll(text, []byte(model.Key), []byte(r.Key)), []byte("cus_sample"), []byte("cus_"+noise[16:24]))
	}
	r.Params, r.Sources, r.Start = own(r.Params), slices.Clone(r.Sources), slices.Clone(r.Start)
	for _, read := range [][]readback.Evidence{r.Sources, r.Start} {
		for n := range read {
			e := &read[n]
			e.Location, e.Value, e.ReadAt = string(own([]byte(e.Location))), own(e.Value), e.ReadAt.Add(later)
			e.Digest = receipts.Digest(r.Salt, e.Value)
		}
	}

	receipt := model.Receipts[0]
	receipt.Leaf, receipt.IssuedAt, r.Receipts = f.counters.Leaves+uint64(i), receipt.IssuedAt.Add(later), nil
	bundle, digest, err := f.signer.Sign(receipts.Finding{Run: &r.Run, Salt: r.Salt, Semantics: r.Semantics, Effects: receipt.Effects, IssuedAt: receipt.IssuedAt})
	if err != nil {
		return nil, record.Leaf{}, err
	}
	receipt.Digest = digest
	r.Receipts = []readback.Receipt{receipt}
	data, err := wire.Marshal(&r)
	if err != nil {
		return nil, record.Leaf{}, err
	}
	stored, err := record.Decode(data)
	return stored, record.Leaf{Index: receipt.Leaf, Kind: record.LeafReceipt, RunPosition: r.Position, Bundle: bundle}, err
}

var benchResource = map[string]string{"service.name": agentName}

// spansOf gives a run's trace: a root that names the run, and calls of a model and of a tool by turns.
func spansOf(r *readback.Run) []prov.Span {
	spans := make([]prov.Span, spansPerRun)
	for n := range spans {
		id := sha256.Sum256(append([]byte(r.TraceID), byte(n)))
		start := r.OpenedAt.Add(time.Duration(n) * time.Millisecond)
		s := prov.Span{
			TraceID: r.TraceID, SpanID: hex.EncodeToString(id[:8]), ParentID: spans[0].SpanID, Service: agentName, Sender: agentName,
			Start: start, End: start.Add(time.Duration(id[8]) * time.Microsecond), Resource: benchResource,
		}
		switch {
		case n == 0:
			s.Name, s.Run, s.End = "invoke_agent", r.ID, start.Add(spansPerRun*time.Millisecond)
		case n%2 == 1:
			s.Name, s.Attributes = "chat", map[string]string{
				"gen_ai.operation.name": "chat", "gen_ai.request.model": r.Versions["model"],
				"gen_ai.usage.input_tokens": strconv.Itoa(int(id[9]) * 8), "gen_ai.usage.output_tokens": strconv.Itoa(int(id[10])),
			}
		default:
			s.Name, s.Attributes = "execute_tool", map[string]string{"gen_ai.operation.name": "execute_tool"}
		}
		spans[n] = s
	}
	return spans
}

// edgesOf gives what a span of a filled run would have declared.
func (s *stage) edgesOf(i int, span *prov.Span) []prov.Edge {
	step, within := prov.StepNode(prov.KindTransform, span), prov.KindTrace.Node(span.TraceID)
	edge := func(from prov.NodeID, relation prov.Relation, to prov.NodeID) prov.Edge {
		return prov.Edge{From: from, Relation: relation, To: to, By: span.Sender, Within: within}
	}
	edges := []prov.Edge{edge(within, prov.WasInformedBy, step), edge(prov.KindDatum.Node(s.filledDatum(i)), prov.WasGeneratedBy, step)}
	if hasParent(i) {
		edges = append(edges, edge(step, prov.Used, prov.KindDatum.Node(s.filledDatum(i-lanes))))
	}
	return edges
}
