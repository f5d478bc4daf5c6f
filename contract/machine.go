package contract

import (
	"fmt"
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

type faultKind uint8

const (
	faultError    faultKind = iota // no answer can be given
	faultVacuous                   // all() had nothing to test
	faultUnproven                  // what was not read could change the answer
	faultMiss                      // what was reached for is known not to exist
)

// fault is the value of an expression that has none. Loops may discard many, so it is worded only on demand.
type fault struct {
	ref.Val
	kind   faultKind
	format string
	args   []any
	// sizeOf is set if that call asked for the size of an unproven list, which is atLeast.
	sizeOf  *node
	atLeast ref.Val
}

func faultf(kind faultKind, format string, args ...any) *fault {
	return &fault{Val: types.NullValue, kind: kind, format: format, args: args}
}

func errorf(format string, args ...any) *fault { return faultf(faultError, format, args...) }

func (f *fault) String() string { return fmt.Sprintf(f.format, f.args...) }

func isFault(v ref.Val) bool {
	_, ok := v.(*fault)
	return ok
}

// prevails reports whether fault f replaces the one held so far. Where every part is
// needed, a miss settles the matter; where any part would do, a doubt keeps it open.
func (f *fault) prevails(held *fault, needsAll bool) bool {
	return held == nil || (f.kind == faultMiss) == needsAll && (held.kind == faultMiss) != needsAll
}

// trace is what a node last evaluated to. For a loop, at is the item that it last looked at, from 1.
type trace struct {
	value  ref.Val
	at, of int
	// matches is how many items exists_one() found.
	matches int
}

// machine is the state of one evaluation.
type machine struct {
	globals []ref.Val
	locals  []ref.Val
	// operands is the stack of arguments of the calls under way.
	operands []ref.Val
	traces   []trace
	steps    int
	// doubtsEmpty makes all() over nothing a fault.
	doubtsEmpty bool
	// neutral has explanations state values without saying what was expected.
	neutral bool
	// reached, unless nil, gathers the lists that each node gives.
	reached map[*node][]ref.Val
}

// run evaluates an expression on a fresh budget.
func (m *machine) run(e *expression) ref.Val {
	m.steps = 0
	return m.guard(func() ref.Val { return m.resume(e) })
}

// resume evaluates an expression on what is left of the budget. It must be called under guard.
func (m *machine) resume(e *expression) ref.Val {
	m.traces = slices.Grow(m.traces[:0], e.nodes)[:e.nodes]
	clear(m.traces)
	m.locals, m.operands = m.locals[:0], m.operands[:0]
	return m.eval(e.root)
}

// guard turns a stopped evaluation into a fault. Limits stop it by panicking, so that no `||` can absorb them.
func (m *machine) guard(evaluate func() ref.Val) (result ref.Val) {
	defer func() {
		if cause := recover(); cause != nil {
			clear(m.traces)
			result = errorf("%v", cause)
		}
	}()
	return evaluate()
}

func (m *machine) spend(steps int) {
	if m.steps += min(steps, maxSteps+1); m.steps > maxSteps {
		panic(errorf("stopped at the cost cap of %d steps; avoid a loop over one long list inside a loop over another", maxSteps))
	}
}

// weigh pays for all of a value, before something walks or copies it.
func (m *machine) weigh(v ref.Val) {
	m.spend(1 + length(v)/bytesPerStep)
	for _, part := range partsOf(v) {
		m.weigh(part)
	}
}

// length is the number of bytes in a value that is not a container.
func length(v ref.Val) int {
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

func (m *machine) eval(n *node) ref.Val {
	m.spend(1)
	v := m.step(n)
	m.traces[n.id].value = v
	if m.reached != nil && kindOf(v) == kindList {
		m.reached[n] = append(m.reached[n], v)
	}
	return v
}

func (m *machine) step(n *node) ref.Val {
	switch n.op {
	case opLiteral:
		return n.value
	case opGlobal:
		return m.globals[n.slot]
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
func (m *machine) apply(n *node) ref.Val {
	start := len(m.operands)
	var held *fault
	for i, arg := range n.args {
		v := m.eval(arg)
		if _, ok := v.(absent); ok && n.reaches(i) {
			v = missing(arg)
		}
		if f, ok := v.(*fault); ok && f.prevails(held, true) {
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

func (m *machine) compare(n *node, a, b ref.Val) ref.Val {
	v := m.relateKnown(n.name, a, b)
	if f, ok := v.(*fault); ok {
		return faultf(f.kind, "%s: %s", n.text, f)
	}
	if o, ok := b.(*object); ok && n.name == operators.In {
		found, _ := o.Find(a)
		if lack := recognise(o, a, found, false); lack != nil {
			return lack
		}
	}
	return v
}

func missing(n *node) *fault { return faultf(faultMiss, "%s does not exist", n.text) }

// condition evaluates a node to a Bool or a fault.
func (m *machine) condition(n *node) ref.Val { return asCondition(n, m.eval(n)) }

func asCondition(n *node, v ref.Val) ref.Val {
	switch v.(type) {
	case types.Bool, *fault:
		return v
	case absent:
		return missing(n)
	}
	return errorf("%s is %s, not true or false", n.text, shown{v})
}

func (m *machine) connect(n *node) ref.Val {
	decisive := types.Bool(n.op == opOr)
	var held *fault
	for _, arg := range n.args {
		v := m.condition(arg)
		if v == decisive {
			return v
		}
		if f, ok := v.(*fault); ok && f.prevails(held, n.op == opAnd) {
			held = f
		}
	}
	if held != nil {
		return held
	}
	return !decisive
}

func (m *machine) choose(n *node) ref.Val {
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
func (m *machine) with(local ref.Val, body *node) ref.Val {
	m.locals = append(m.locals, local)
	v := m.eval(body)
	m.locals = m.locals[:len(m.locals)-1]
	return v
}

// selectFrom evaluates x.f, x[i], their optional forms, and has(x.f).
func (m *machine) selectFrom(n *node, from, key ref.Val) ref.Val {
	optional := n.optional
	if o, ok := from.(*types.Optional); ok {
		optional, from = true, types.NullValue
		if o.HasValue() {
			from = o.GetValue()
		}
	}
	m.spend(length(key) / bytesPerStep)
	var found ref.Val
	if !optional || kindOf(from) != kindNull {
		var err *fault
		if found, err = lookUp(n.args[0], from, key); err != nil {
			return err
		}
	}
	if gap := m.gap(from); gap != nil && (found == nil || isShuffled(from)) {
		return gap
	}
	if lack := recognise(from, key, found, n.name != "has"); lack != nil && (optional || n.name == "has") {
		return lack
	}
	switch {
	case n.name == "has":
		return types.Bool(found != nil)
	case optional && found == nil:
		return types.OptionalNone
	case optional:
		return types.OptionalOf(found)
	case found != nil:
		return found
	}
	if o, ok := from.(*object); ok {
		return errorf("%s has no field %s%s", n.args[0].text, shown{key}, fieldHint{o, key})
	}
	if count := len(rowsOf(from)); count > 0 {
		return faultf(faultMiss, "%s has %s, so %s does not exist", n.args[0].text, itemCount(count), n.text)
	}
	return faultf(faultMiss, "%s is empty, so %s does not exist", n.args[0].text, n.text)
}

// lookUp gives nil where from is of the right kind but has no such key.
func lookUp(n *node, from, key ref.Val) (ref.Val, *fault) {
	switch key := key.(type) {
	case types.String:
		if o, ok := from.(*object); ok {
			v, _ := o.get(string(key))
			return v, nil
		}
	case types.Int:
		if items, ok := itemsOf(from); ok {
			if key < 0 && len(items) > 0 {
				return nil, errorf("%s has no item %d: items count from 0", n.text, key)
			}
			if key < 0 || int(key) >= len(items) {
				return nil, nil
			}
			return items[key], nil
		}
	}
	return nil, errorf("%s is %s, so it has no %s", n.text, kindOf(from), shown{key})
}

// unwrap evaluates the functions on optionals that may leave their argument alone.
func (m *machine) unwrap(n *node) ref.Val {
	v := m.eval(n.args[0])
	o, ok := v.(*types.Optional)
	switch {
	case isFault(v):
		return v
	case !ok:
		return errorf("%s is %s, but %s() needs an optional", n.args[0].text, kindOf(v), n.name)
	case !o.HasValue() && strings.HasPrefix(n.name, "or"):
		return m.eval(n.args[1])
	case !o.HasValue() || n.name == "or":
		return o
	case n.name == "orValue":
		return o.GetValue()
	}
	v = m.with(o.GetValue(), n.args[1])
	if n.name == "optMap" && !isFault(v) {
		return types.OptionalOf(v)
	}
	return v
}
