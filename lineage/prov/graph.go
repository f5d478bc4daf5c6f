package prov

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/readback/readback"
)

// NodeKind says what a node of the lineage graph is.
type NodeKind string

// The kinds of node: entities, then activities, then agents.
const (
	KindContract NodeKind = "contract"
	KindSource   NodeKind = "source"
	KindEvidence NodeKind = "evidence"
	KindClaim    NodeKind = "claim"
	KindDatum    NodeKind = "datum"
	KindReceipt  NodeKind = "receipt"
	KindVersion  NodeKind = "version"
	KindDataset  NodeKind = "dataset"
	KindJob      NodeKind = "job" // an OpenLineage job: the plan that its runs use

	KindRun       NodeKind = "run"
	KindTransform NodeKind = "transform"
	KindInference NodeKind = "inference"
	KindEffect    NodeKind = "effect"
	KindReadBack  NodeKind = "read-back"
	KindDecision  NodeKind = "decision"
	KindJobRun    NodeKind = "job-run"

	KindAgent NodeKind = "agent"

	// KindStep begins the id of a span's activity, whose kind is one of [StepKinds].
	KindStep NodeKind = "step"
	// KindTrace stands for the runs of a trace in a stored edge. No graph shows it.
	KindTrace NodeKind = "trace"
	// KindUntraced stands in the store for lineage that is not kept; see [Untraced]. No graph shows it.
	KindUntraced NodeKind = "untraced"
)

// StepKinds are the activities that a span can be.
var StepKinds = []NodeKind{KindTransform, KindInference, KindEffect}

// Class is one of PROV's three sorts of thing.
type Class string

// The classes.
const (
	ClassEntity   Class = "entity"
	ClassActivity Class = "activity"
	ClassAgent    Class = "agent"
)

// Class gives the kind's class, and nothing for an unknown kind.
func (k NodeKind) Class() Class {
	switch k {
	case KindContract, KindSource, KindEvidence, KindClaim, KindDatum, KindReceipt, KindVersion, KindDataset, KindJob:
		return ClassEntity
	case KindRun, KindTransform, KindInference, KindEffect, KindReadBack, KindDecision, KindJobRun, KindStep, KindTrace:
		return ClassActivity
	case KindAgent:
		return ClassAgent
	}
	return ""
}

// NodeID is KIND:NAME.
type NodeID string

// MaxNodeID is the most bytes in the id of a node that an asserted edge names.
const MaxNodeID = 4096

// Node gives the id of the node of this kind that has the name.
func (k NodeKind) Node(name string) NodeID { return NodeID(string(k) + ":" + name) }

// Split gives the two parts of the id.
func (id NodeID) Split() (NodeKind, string) {
	kind, name, _ := strings.Cut(string(id), ":")
	return NodeKind(kind), name
}

// Kind gives what the node is.
func (id NodeID) Kind() NodeKind {
	kind, name := id.Split()
	if step, _, _ := strings.Cut(name, "/"); kind == KindStep && slices.Contains(StepKinds, NodeKind(step)) {
		return NodeKind(step)
	}
	return kind
}

var namespaceEscapes = strings.NewReplacer("%", "%25", "#", "%23")

// JobNode names an OpenLineage job.
func JobNode(namespace, name string) NodeID {
	return KindJob.Node(namespaceEscapes.Replace(namespace) + "#" + name)
}

// JobRunNode names one run of an OpenLineage job.
func JobRunNode(id string) NodeID { return KindJobRun.Node(strings.ToLower(id)) }

// RunNode names a run.
func RunNode(id readback.RunID) NodeID { return KindRun.Node(string(id)) }

// StepNode names a span's activity. It holds the sender, so nobody adds to another's step.
func StepNode(kind NodeKind, s *Span) NodeID {
	return KindStep.Node(strings.Join([]string{string(kind), s.TraceID, s.SpanID, s.Sender}, "/"))
}

// Relation is a PROV relation, by its name in PROV-JSON.
type Relation string

// The relations.
const (
	Used              Relation = "used"
	WasGeneratedBy    Relation = "wasGeneratedBy"
	WasDerivedFrom    Relation = "wasDerivedFrom"
	WasInformedBy     Relation = "wasInformedBy"
	WasAssociatedWith Relation = "wasAssociatedWith"
	WasAttributedTo   Relation = "wasAttributedTo"
)

var relationEnds = map[Relation][2]Class{
	Used:              {ClassActivity, ClassEntity},
	WasGeneratedBy:    {ClassEntity, ClassActivity},
	WasDerivedFrom:    {ClassEntity, ClassEntity},
	WasInformedBy:     {ClassActivity, ClassActivity},
	WasAssociatedWith: {ClassActivity, ClassAgent},
	WasAttributedTo:   {ClassEntity, ClassAgent},
}

// Basis says how something is known. Its zero value is Asserted.
type Basis uint8

// The bases.
const (
	Asserted Basis = iota // it is a token's word
	Observed              // it is in Readback's own record of a run
)

var basisNames = []string{"asserted", "observed"}

func (b Basis) String() string { return basisNames[b] }

// MarshalText gives the basis's name.
func (b Basis) MarshalText() ([]byte, error) { return []byte(b.String()), nil }

// UnmarshalText accepts only a basis's exact name.
func (b *Basis) UnmarshalText(text []byte) error {
	i := slices.Index(basisNames, string(text))
	if i < 0 {
		return fmt.Errorf("%q is not a basis; use one of %s", text, strings.Join(basisNames, ", "))
	}
	*b = Basis(i)
	return nil
}

// Edge says that From rests on To. Up is towards To.
type Edge struct {
	From     NodeID   `json:"from"`
	Relation Relation `json:"relation"`
	To       NodeID   `json:"to"`
	Basis    Basis    `json:"basis"`
	// By is the token that asserted the edge, or [Observer].
	By string `json:"by"`
	// Within is the run or the trace whose span asserted the edge, if a span did.
	Within NodeID `json:"-"`
	// ByAdmin is set when the asserter speaks for every run.
	ByAdmin bool `json:"-"`
}

// Observer is the By of an observed edge. No token's name has a "~".
const Observer = "~readback"

// Assertable says why nobody may assert the edge, if that is so. What Readback
// observed is closed to assertions, except that a run may have steps.
func (e Edge) Assertable() error {
	from, name := e.From.Split()
	to, _ := e.To.Split()
	switch ends, known := relationEnds[e.Relation]; {
	case to == KindUntraced && (from == KindRun || from == KindTrace): // a mark, which no graph shows
		return nil
	case e.Basis != Asserted || e.By == "" || e.By == Observer:
		return fmt.Errorf("an edge from %.80q must name the token that asserts it", e.From)
	case len(e.From) > MaxNodeID || len(e.To) > MaxNodeID:
		return fmt.Errorf("a name in the edge from %.80q is over %d bytes", e.From, MaxNodeID)
	case !known || ends != [2]Class{from.Class(), to.Class()} || to == KindTrace:
		return fmt.Errorf("%q cannot lead from %.80q to %.80q", e.Relation, e.From, e.To)
	case from == KindDatum, from == KindDataset, from == KindJob, from == KindJobRun,
		// A pipeline may have written what Readback reads. No span may say so.
		from == KindSource && e.Within == "" && slices.Contains([]NodeKind{KindJobRun, KindJob, KindDataset, KindSource, KindAgent}, to),
		from == KindStep && strings.HasSuffix(name, "/"+e.By),
		(from == KindRun || from == KindTrace) && to == KindStep && e.From == e.Within:
		return nil
	}
	return fmt.Errorf("only Readback says what %.80q rests on", e.From)
}

// Node is one thing in a [Graph].
type Node struct {
	ID    NodeID   `json:"id"`
	Kind  NodeKind `json:"kind"`
	Class Class    `json:"class"`
	Label string   `json:"label"`
	// Basis is Observed if observed edges alone join the node to the graph's start.
	Basis Basis `json:"basis"`
	// Depth is the fewest edges between the node and the start.
	Depth int `json:"depth"`
	// Run is the run that the node is part of.
	Run readback.RunID `json:"run,omitempty"`
	// RunLabel is that run's label, in a walk, which may pass the run itself by.
	RunLabel string `json:"run_label,omitempty"`
	// Status is a verdict, a decision, a claim's status and the like.
	Status string    `json:"status,omitempty"`
	Digest string    `json:"digest,omitempty"`
	At     time.Time `json:"at,omitzero"`
	// Cut is set where the graph may go on, and names the bound that ended it.
	Cut Cut `json:"cut,omitempty"`
}

// Cut is a bound on a walk.
type Cut string

// The bounds.
const (
	CutDepth Cut = "depth"
	CutRuns  Cut = "runs"
	CutSize  Cut = "size"
	// CutUntraced is for lineage that is not on record, as a sensitive or erased run's is not.
	CutUntraced Cut = "untraced"
)

// Direction is the way that a walk goes.
type Direction string

// The directions.
const (
	Up   Direction = "up"   // to what the start rests on
	Down Direction = "down" // to what rests on the start
)

// Graph is a part of the lineage graph. Both ends of every edge are among its nodes.
type Graph struct {
	Start []NodeID `json:"start"`
	// Direction is absent from a run's own graph.
	Direction Direction `json:"direction,omitempty"`
	Nodes     []Node    `json:"nodes"`
	Edges     []Edge    `json:"edges"`
	// Complete is set when no node is cut.
	Complete bool `json:"complete"`
	// Next is the Before that continues with the start's older runs.
	Next uint64 `json:"next,omitzero"`
}

// VersionNode names one of a run's versions, such as its model.
func VersionNode(name, value string) NodeID { return KindVersion.Node(name + "=" + value) }

// ModelNode names the version that is a model.
func ModelNode(name string) NodeID { return VersionNode("model", name) }

// Model gives the name of the model that the node is, if it is one.
func (id NodeID) Model() (string, bool) { return strings.CutPrefix(string(id), string(ModelNode(""))) }

// ModelAttributes are those by which a span names a model. The one that answered comes before the one that was asked for.
var ModelAttributes = []string{
	"gen_ai.response.model", "llm.response.model_name", "ai.response.model", "llm.model_name", "gen_ai.request.model",
	"llm.request.model_name", "ai.model.id", "openclaw.model", "embedding.model_name", "reranker.model_name",
}

// Attributes by which a span adds to the lineage graph.
const (
	AttrUsed      = "readback.used"
	AttrGenerated = "readback.generated"
	AttrKind      = "readback.kind"
)

// Declaration is what those attributes of a span say, as they were sent.
type Declaration struct {
	Kind            string
	Used, Generated []string
	// Untraced takes the place of the rest on a span whose content is withheld.
	Untraced []NodeID
}

// DecisionNode names the standing decision of one of a family's registrations.
func DecisionNode(family string, registration int) NodeID {
	return KindDecision.Node(fmt.Sprintf("%s/%d", family, registration))
}
