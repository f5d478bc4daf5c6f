package expr

import (
	"slices"
	"strings"

	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
)

// cel-go parses and type-checks expressions and supplies their functions, but the walk
// over the tree is ours: its interpreter cannot tell a definite miss from a doubt, calls
// values of different kinds unequal, and keeps no record of which item decided a loop.

const (
	// maxSteps caps one evaluation. It leaves 100 steps for each of 100,000 items.
	maxSteps = 10_000_000
	// bytesPerStep is how much text one step pays for.
	bytesPerStep = 16
)

// trace is what a node last evaluated to. For a loop, at is the item that it last looked at, from 1.
type trace struct {
	value  ref.Val
	at, of int
	// matches is how many items exists_one() found.
	matches int
}

// Machine is the state of one evaluation.
type Machine struct {
	Globals []ref.Val
	locals  []ref.Val
	// operands is the stack of arguments of the calls under way.
	operands []ref.Val
	traces   []trace
	steps    int
	// DoubtsEmpty makes all() over nothing a fault.
	DoubtsEmpty bool
	// neutral has explanations state values without saying what was expected.
	neutral bool
	// elements is set while it evaluates an expression of a contract that reads XML.
	elements bool
	// reached, unless nil, gathers the lists that each node gives.
	reached map[*node][]ref.Val
}

// NewMachine gives a machine with no sources.
func NewMachine() *Machine { return &Machine{Globals: make([]ref.Val, firstSourceSlot)} }

// Refill gives the machine a fresh budget of steps.
func (m *Machine) Refill() { m.steps = 0 }

// Decide evaluates a condition on a fresh budget. It gives true, false or a fault.
func (m *Machine) Decide(e *Expression) ref.Val { return asCondition(e.root, m.Run(e)) }

// Run evaluates an expression on a fresh budget.
func (m *Machine) Run(e *Expression) ref.Val {
	m.Refill()
	return m.Guard(func() ref.Val { return m.resume(e) })
}

// resume evaluates an expression on what is left of the budget. It must be called under guard.
func (m *Machine) resume(e *Expression) ref.Val {
	m.traces = slices.Grow(m.traces[:0], e.nodes)[:e.nodes]
	clear(m.traces)
	m.elements = e.elements != nil && *e.elements
	m.locals, m.operands = m.locals[:0], m.operands[:0]
	return m.eval(e.root)
}

// Guard turns a stopped evaluation into a fault. Limits stop it by panicking, so that no `||` can absorb them.
func (m *Machine) Guard(evaluate func() ref.Val) (result ref.Val) {
	defer func() {
		if cause := recover(); cause != nil {
			clear(m.traces)
			result = Errorf("%v", cause)
		}
	}()
	return evaluate()
}

// Spend takes steps from the budget. Past its end, it stops the evaluation: see [Machine.Guard].
func (m *Machine) Spend(steps int) {
	if m.steps += min(steps, maxSteps+1); m.steps > maxSteps {
		panic(Errorf("stopped at the cost cap of %d steps; avoid a loop over one long list inside a loop over another", maxSteps))
	}
}

// weigh pays for all of a value, before something walks or copies it.
func (m *Machine) weigh(v ref.Val) {
	m.Spend(1 + Length(v)/bytesPerStep)
	for _, part := range partsOf(v) {
		m.weigh(part)
	}
}

// Length is the number of bytes in a value that is not a container.
func Length(v ref.Val) int {
	switch v := v.(type) {
	case types.String:
		return len(v)
	case types.Bytes:
		return len(v)
	case decimal:
		return len(v)
	}
	return 0
}

func (m *Machine) eval(n *node) ref.Val {
	m.Spend(1)
	v := m.step(n)
	m.traces[n.id].value = v
	if m.reached != nil && KindOf(v) == KindList {
		m.reached[n] = append(m.reached[n], v)
	}
	return v
}

func (m *Machine) step(n *node) ref.Val {
	switch n.op {
	case opLiteral:
		return n.value
	case opGlobal:
		return m.Globals[n.slot]
	case opLocal:
		return m.locals[n.slot]
	case opAnd, opOr:
		return m.connect(n)
	case opNot:
		return negate(m.condition(n.args[0]))
	case opChoose:
		return m.choose(n)
	case opAll, opExists:
		return m.quantify(n)
	case opExistsOne, opFilter, opMap, opSortBy:
		return m.collect(n)
	case opBind:
		return m.with(m.eval(n.args[0]), n.args[1])
	case opOptional:
		return m.unwrap(n)
	default:
		return m.apply(n)
	}
}

// apply evaluates a node that needs all of its operands.
func (m *Machine) apply(n *node) ref.Val {
	start := len(m.operands)
	var held *Fault
	for i, arg := range n.args {
		v := m.eval(arg)
		if _, ok := v.(Absent); ok && n.reaches(i) {
			v = missing(arg)
		}
		if f, ok := v.(*Fault); ok && f.prevails(held, true) {
			held = f
		}
		m.operands = append(m.operands, v)
	}
	args := m.operands[start:]
	m.operands = m.operands[:start]
	if held != nil && n.op == opRelate && m.settleSize(n, args) {
		held = nil
	}
	switch {
	case held != nil:
		return held
	case n.op == opSelect:
		return m.selectFrom(n, args[0], args[1])
	case n.op == opRelate:
		return m.compare(n, args[0], args[1])
	}
	return m.callKnown(n, args)
}

func (m *Machine) compare(n *node, a, b ref.Val) ref.Val {
	v := m.relateKnown(n.name, a, b)
	if f, ok := v.(*Fault); ok {
		return Faultf(f.Kind, "%s: %s", n.text, f)
	}
	if o, ok := b.(*Object); ok && n.name == operators.In {
		if f := m.lone(n.args[1], b); f != nil {
			return f
		}
		found, _ := o.Find(a)
		if lack := recognise(o, a, found, false); lack != nil {
			return lack
		}
	}
	return v
}

func missing(n *node) *Fault { return Faultf(FaultMiss, "%s does not exist", n.text) }

// condition evaluates a node to a Bool or a fault.
func (m *Machine) condition(n *node) ref.Val { return asCondition(n, m.eval(n)) }

func asCondition(n *node, v ref.Val) ref.Val {
	switch v.(type) {
	case types.Bool, *Fault:
		return v
	case Absent:
		return missing(n)
	}
	return Errorf("%s is %s, not true or false", n.text, Shown{v})
}

func (m *Machine) connect(n *node) ref.Val {
	decisive := types.Bool(n.op == opOr)
	var held *Fault
	for _, arg := range n.args {
		v := m.condition(arg)
		if v == decisive {
			return v
		}
		if f, ok := v.(*Fault); ok && f.prevails(held, n.op == opAnd) {
			held = f
		}
	}
	if held != nil {
		return held
	}
	return !decisive
}

func (m *Machine) choose(n *node) ref.Val {
	switch v := m.condition(n.args[0]); v {
	case types.True:
		return m.eval(n.args[1])
	case types.False:
		return m.eval(n.args[2])
	default:
		return v
	}
}

// with evaluates body with one more local variable.
func (m *Machine) with(local ref.Val, body *node) ref.Val {
	m.locals = append(m.locals, local)
	v := m.eval(body)
	m.locals = m.locals[:len(m.locals)-1]
	return v
}

// selectFrom evaluates x.f, x[i], their optional forms, and has(x.f).
func (m *Machine) selectFrom(n *node, from, key ref.Val) ref.Val {
	optional := n.optional
	if o, ok := from.(*types.Optional); ok {
		optional, from = true, types.NullValue
		if o.HasValue() {
			from = o.GetValue()
		}
	}
	m.Spend(Length(key) / bytesPerStep)
	var found ref.Val
	if !optional || KindOf(from) != KindNull {
		var err *Fault
		if found, err = lookUp(n.args[0], from, key); err != nil {
			return err
		}
	}
	if gap := m.Gap(from); gap != nil && (found == nil || isShuffled(from)) {
		return gap
	}
	if lack := recognise(from, key, found, n.name != "has"); lack != nil && (optional || n.name == "has") {
		return lack
	}
	switch {
	case n.name == "has":
		if f := m.hollow(n, found); f != nil {
			return f
		}
		return types.Bool(found != nil)
	case optional && found == nil:
		return types.OptionalNone
	case optional:
		return types.OptionalOf(found)
	case found != nil:
		return found
	}
	if o, ok := from.(*Object); ok {
		return Errorf("%s has no field %s%s", n.args[0].text, Shown{key}, FieldHint{o, key})
	}
	if count := len(RowsOf(from)); count > 0 {
		return Faultf(FaultMiss, "%s has %s, so %s does not exist", n.args[0].text, ItemCount(count), n.text)
	}
	return Faultf(FaultMiss, "%s is empty, so %s does not exist", n.args[0].text, n.text)
}

// lookUp gives nil where from is of the right kind but has no such key.
func lookUp(n *node, from, key ref.Val) (ref.Val, *Fault) {
	switch key := key.(type) {
	case types.String:
		if o, ok := from.(*Object); ok {
			v, _ := o.Lookup(string(key))
			return v, nil
		}
	case types.Int:
		if items, ok := ItemsOf(from); ok {
			if key < 0 && len(items) > 0 {
				return nil, Errorf("%s has no item %d: items count from 0", n.text, key)
			}
			if key < 0 || int(key) >= len(items) {
				return nil, nil
			}
			return items[key], nil
		}
	}
	return nil, Errorf("%s is %s, so it has no %s", n.text, KindOf(from), Shown{key})
}

// unwrap evaluates the functions on optionals that may leave their argument alone.
func (m *Machine) unwrap(n *node) ref.Val {
	v := m.eval(n.args[0])
	o, ok := v.(*types.Optional)
	switch {
	case IsFault(v):
		return v
	case !ok:
		return Errorf("%s is %s, but %s() needs an optional", n.args[0].text, KindOf(v), n.name)
	case !o.HasValue() && strings.HasPrefix(n.name, "or"):
		return m.eval(n.args[1])
	case !o.HasValue() || n.name == "or":
		return o
	case n.name == "orValue":
		return o.GetValue()
	}
	v = m.with(o.GetValue(), n.args[1])
	if n.name == "optMap" && !IsFault(v) {
		return types.OptionalOf(v)
	}
	return v
}

// Export evaluates an expression whose value will be written out, so its size counts against the budget.
func (m *Machine) Export(e *Expression) ref.Val {
	return m.Guard(func() ref.Val {
		v := m.resume(e)
		if o, ok := v.(*types.Optional); ok {
			v = types.NullValue
			if o.HasValue() {
				v = o.GetValue()
			}
		}
		if gap := m.Gap(v); gap != nil {
			return gap
		}
		// A part of something that was decoded is within the limits of that.
		if !e.root.isPath() {
			m.weigh(v)
		}
		return v
	})
}

// ListUse is a list that an expression used whole, and not only to pick a row from.
type ListUse struct {
	List ref.Val
	// ByPath is set if a path from a variable led to it, and not one from a loop's item.
	ByPath bool
}

// ExportWithLists is [Machine.Export] on a fresh budget. It also gives the lists that the expression used.
func (m *Machine) ExportWithLists(e *Expression) (ref.Val, []ListUse) {
	m.steps, m.reached = 0, map[*node][]ref.Val{}
	v := m.Export(e)
	var uses []ListUse
	e.root.eachList(func(n *node) {
		for _, list := range m.reached[n] {
			uses = append(uses, ListUse{list, n.isPath()})
		}
	})
	m.reached = nil
	return v, uses
}
