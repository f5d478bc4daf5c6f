package expr

import (
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/parser"
)

// builder turns one syntax tree into nodes. It keeps the first error and carries on.
type builder struct {
	*Compiler
	*Expression
	scope  Scope
	info   *ast.SourceInfo
	text   []rune
	locals []string
	err    error
}

func (b *builder) refuse(format string, args ...any) {
	if b.err == nil {
		b.err = fmt.Errorf(format, args...)
	}
}

func (b *builder) build(e ast.Expr) *node {
	n := b.newNode()
	// A tree that cannot be printed holds a construct that is refused below.
	text, _ := parser.Unparse(e, b.info, parser.WrapOnColumn(math.MaxInt32))
	n.text = Shorten(text, MaxShown)
	switch e.Kind() {
	case ast.LiteralKind:
		n.value = b.literal(e)
	case ast.IdentKind:
		b.identifier(n, e.AsIdent())
	case ast.SelectKind:
		field := b.newNode()
		field.value = types.String(e.AsSelect().FieldName())
		b.selection(n, e.AsSelect().Operand(), field)
	case ast.CallKind:
		b.invocation(n, e.AsCall())
	case ast.ListKind:
		n.op, n.call, n.args = opCall, makeList, b.buildAll(e.AsList().Elements())
		for _, i := range e.AsList().OptionalIndices() {
			n.optionals = append(n.optionals, int(i))
		}
		foldConstant(n)
	case ast.MapKind:
		n.op, n.call = opCall, makeMap
		for _, entry := range e.AsMap().Entries() {
			n.args = append(n.args, b.build(entry.AsMapEntry().Key()), b.build(entry.AsMapEntry().Value()))
			if entry.AsMapEntry().IsOptional() {
				n.optionals = append(n.optionals, len(n.args)-1)
			}
		}
		foldConstant(n)
	default:
		b.refuse("builds a message, which contracts cannot do")
	}
	if f, ok := n.value.(*Fault); ok {
		b.refuse("does not compile: %s", f)
	}
	n.observed = n.observed || slices.ContainsFunc(n.args, func(arg *node) bool { return arg.observed })
	return n
}

func (b *builder) newNode() *node {
	b.nodes++
	return &node{id: b.nodes - 1}
}

func (b *builder) buildAll(exprs []ast.Expr) []*node {
	nodes := make([]*node, len(exprs))
	for i, e := range exprs {
		nodes[i] = b.build(e)
	}
	return nodes
}

// foldConstant builds a list or map of literals once, not for each item of a loop.
func foldConstant(n *node) {
	var values []ref.Val
	for _, arg := range n.args {
		if arg.op != opLiteral || arg.value == nil {
			return
		}
		values = append(values, arg.value)
	}
	n.value = n.call(&Machine{}, n, values)
	n.op, n.args = opLiteral, nil
}

var leadingNumber = regexp.MustCompile(`^[-\s]*(\d*\.?\d+([eE][-+]?\d+)?)`)

// literal reads a fraction from the expression's text, as the parser has rounded it.
func (b *builder) literal(e ast.Expr) ref.Val {
	rounded, ok := e.AsLiteral().(types.Double)
	if !ok {
		return fromLibrary(e.AsLiteral())
	}
	if span, ok := b.info.GetOffsetRange(e.ID()); ok && int(span.Start) < len(b.text) {
		if match := leadingNumber.FindStringSubmatch(string(b.text[span.Start:])); match != nil {
			digits := match[1]
			if math.Signbit(float64(rounded)) {
				digits = "-" + digits
			}
			if f, _ := strconv.ParseFloat(digits, 64); f == float64(rounded) {
				return NumberOf(digits)
			}
		}
	}
	return Errorf("cannot read the number %v exactly; write it as decimal('…')", rounded)
}

func (b *builder) identifier(n *node, name string) {
	for i, local := range slices.Backward(b.locals) {
		if local == name {
			n.op, n.slot, n.observed = opLocal, i, true
			return
		}
	}
	slot := slices.Index(SlotNames, name)
	_, isView := ViewNames[name]
	switch {
	case slices.Contains(b.scope.Slots, slot):
		n.op, n.slot, n.observed = opGlobal, slot, slot >= SlotItem
		b.ReadsClaim = b.ReadsClaim || slot == SlotClaim
		b.ReadsChange = b.ReadsChange || slot == SlotChange
	case b.scope.Sources && slices.Contains(b.Sources, name):
		b.source(n, name, ViewNow)
	case TypeNames[name] != nil:
		n.value = TypeNames[name]
	case isView && b.scope.History:
		b.refuse("reads %q on its own; name a source, as in %s.NAME", name, name)
	case slot >= 0 || isView || slices.Contains(b.Sources, name):
		b.refuse("reads %q, which is not available here; it can read %s", name, strings.Join(b.visible(), ", "))
	case slices.Contains(b.Params, name) && slices.Contains(b.scope.Slots, SlotParams):
		b.refuse("reads %q; did you mean %q?", name, "params."+name)
	default:
		b.refuse("reads %q%s", name, Suggest(name, b.visible()))
	}
}

func (b *builder) visible() []string {
	names := slices.Clone(b.locals)
	if b.scope.Sources {
		names = append(names, b.Sources...)
	}
	for _, slot := range b.scope.Slots {
		names = append(names, SlotNames[slot])
	}
	return names
}

func (b *builder) source(n *node, name string, v View) {
	i := slices.Index(b.Sources, name)
	if i < 0 {
		b.refuse("reads the source %q%s", name, Suggest(name, b.Sources))
		return
	}
	n.op, n.slot, n.observed = opGlobal, SourceSlot(i, v), true
	if !slices.Contains(b.Uses, Use{i, v}) {
		b.Uses = append(b.Uses, Use{i, v})
	}
}

// selection builds from[key]. Where the fields of from are known, a wrong one is refused now.
func (b *builder) selection(n *node, from ast.Expr, key *node) {
	field, named := key.value.(types.String)
	if v, ok := ViewNames[from.AsIdent()]; ok && named && !n.optional && b.scope.History && !slices.Contains(b.locals, from.AsIdent()) {
		b.source(n, string(field), v)
		return
	}
	n.op, n.args = opSelect, []*node{b.build(from), key}
	if fields, known := b.fieldsOf(n.args[0]); known && named && !slices.Contains(fields, string(field)) {
		b.refuse("reads %q%s", n.args[0].text+"."+string(field), Suggest(string(field), fields))
	}
}

func (b *builder) fieldsOf(n *node) (fields []string, known bool) {
	switch {
	case n.op != opGlobal:
		return nil, false
	case n.slot == SlotParams:
		return b.Params, true
	case n.slot == SlotClaim:
		return []string{"status", "output"}, true
	case n.slot == SlotChange:
		return []string{"result", "added", "removed", "changed"}, true
	case n.slot == SlotRun:
		return []string{"key", "opened_at"}, true
	}
	return []string{"added", "removed", "changed"}, n.slot >= firstSourceSlot && View(n.slot-firstSourceSlot)%viewCount == ViewDiff
}

func (b *builder) invocation(n *node, call ast.CallExpr) {
	name, args := call.FunctionName(), call.Args()
	if call.IsMemberFunction() {
		if qualified := call.Target().AsIdent() + "." + name; qualified == "cel.bind" || b.lib.function(qualified) != nil {
			name = qualified
		} else {
			args = append([]ast.Expr{call.Target()}, args...)
		}
	}
	n.name = name
	if op, ok := binderCodes[name]; ok {
		n.op = op
		b.binder(n, args)
		return
	}
	switch op, ok := operatorCodes[name]; {
	case name == "has" && len(args) == 1:
		*n = *b.presence(n, args[0])
	case op == opSelect:
		n.optional = name != operators.Index
		b.selection(n, args[0], b.build(args[1]))
	case ok:
		n.op, n.args = op, b.buildAll(args)
		if name == operators.Equals || name == operators.NotEquals {
			b.freeSorts(n.args)
		}
	default:
		n.op, n.call, n.args = opCall, b.lib.function(name), b.buildAll(args)
		b.inspectCall(n)
	}
}

// freeSorts lets two sorts that are only compared with each other order any texts, since any order serves that both keep.
func (b *builder) freeSorts(sides []*node) {
	if slices.ContainsFunc(sides, func(n *node) bool { return n.name != "sort" && n.op != opSortBy || len(n.args) == 0 }) {
		return
	}
	for _, n := range sides {
		if n.op != opSortBy {
			n.call = sortList(anyOrder)
			continue
		}
		key, written := b.newNode(), n.args[1]
		key.op, key.call, key.text, key.args = opCall, anyOrder, written.text, []*node{written}
		n.args[1] = key
	}
}

func (b *builder) presence(n *node, field ast.Expr) *node {
	test := b.build(field)
	if test.op != opSelect {
		b.refuse("asks %s, which is always true; to test whether a source exists, compare it with null", n.text)
	}
	test.name, test.text = "has", n.text
	return test
}

func (b *builder) inspectCall(n *node) {
	if n.call == nil {
		known := slices.Concat(slices.Collect(maps.Keys(b.lib.bindings)), slices.Collect(maps.Keys(ownFunctions)), slices.Collect(maps.Keys(binderCodes)))
		slices.Sort(known)
		b.refuse("calls %q, which is not a function%s", n.name, didYouMean(n.name, known))
	}
	if n.name == "matches" && len(n.args) == 2 && n.args[1].op == opLiteral && KindOf(n.args[1].value) == KindText {
		var err *Fault
		if n.pattern, err = compilePattern(TextOf(n.args[1].value)); err != nil {
			b.refuse("does not compile: %s", err)
		}
	}
}

// binder builds a macro that brings a variable into scope, as [subject, body...].
func (b *builder) binder(n *node, args []ast.Expr) {
	if len(args) < 3 {
		b.refuse("calls %s() wrongly; write it as in list.%[1]s(x, …)", n.name)
		return
	}
	subject, variable := args[0], args[1]
	if n.op == opBind {
		subject, variable = variable, subject
	}
	n.variable, n.args = variable.AsIdent(), []*node{b.build(subject)}
	b.locals = append(b.locals, n.variable)
	n.args = append(n.args, b.buildAll(args[2:])...)
	b.locals = b.locals[:len(b.locals)-1]
}

var (
	operatorCodes = map[string]opcode{
		operators.LogicalAnd: opAnd, operators.LogicalOr: opOr, operators.LogicalNot: opNot, operators.Conditional: opChoose,
		operators.Equals: opRelate, operators.NotEquals: opRelate, operators.In: opRelate,
		operators.Less: opRelate, operators.LessEquals: opRelate, operators.Greater: opRelate, operators.GreaterEquals: opRelate,
		operators.Index: opSelect, operators.OptIndex: opSelect, operators.OptSelect: opSelect,
		"or": opOptional, "orValue": opOptional,
	}
	// binderCodes are the macros whose first argument names a variable.
	binderCodes = map[string]opcode{
		"all": opAll, "exists": opExists, "exists_one": opExistsOne, "existsOne": opExistsOne, "filter": opFilter,
		"map": opMap, "sortBy": opSortBy, "optMap": opOptional, "optFlatMap": opOptional, "cel.bind": opBind,
	}
)
