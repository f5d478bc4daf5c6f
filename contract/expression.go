package contract

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/parser"
)

const (
	maxExpressionSize = 8 << 10
	// maxTotalExpressions bounds the time that Parse spends on one contract.
	maxTotalExpressions = 128 << 10
)

// Slots are places in machine.globals. Each source has three, from firstSourceSlot on.
const (
	slotParams = iota
	slotClaim
	slotRun
	slotItem
	slotBody
	slotHeaders
	slotNow
	slotPage
	slotChange
	firstSourceSlot
)

var slotNames = []string{"params", "claim", "run", "item", "body", "headers", "now", "page", "change"}

// view is one of the ways in which an expression sees a source.
type view int

const (
	viewNow view = iota
	viewBefore
	viewDiff
	views
)

var viewNames = map[string]view{"before": viewBefore, "diff": viewDiff}

func sourceSlot(source int, v view) int { return firstSourceSlot + source*int(views) + int(v) }

var typeNames = map[string]ref.Val{
	"bool": types.BoolType, "bytes": types.BytesType, "double": types.DoubleType, "int": types.IntType,
	"uint": types.UintType, "list": types.ListType, "map": types.MapType, "string": types.StringType,
	"null_type": types.NullType, "type": types.TypeType, "optional_type": types.OptionalType,
}

type opcode uint8

const (
	opLiteral opcode = iota
	opGlobal
	opLocal
	opSelect
	opCall
	opRelate
	opAnd
	opOr
	opNot
	opChoose
	opBind
	opOptional
	opAll
	opExists
	opExistsOne
	opFilter
	opMap
	opSortBy
)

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

// node is a part of a compiled expression.
type node struct {
	id int
	op opcode
	// text is the part as explanations quote it.
	text string
	// name is the function or operator; variable is what a loop calls its item.
	name, variable string
	args           []*node
	value          ref.Val
	slot           int
	call           function
	pattern        *pattern
	// optional marks x.?f and x[?i]; optionals are the args of a literal that are marked with "?".
	optional  bool
	optionals []int
	// observed is set if the value comes from a source or a loop's item.
	observed bool
}

// reaches reports whether the node looks inside its operand i, rather than at it.
func (n *node) reaches(i int) bool {
	switch n.op {
	case opSelect:
		return !n.optional
	case opRelate:
		// Only null and other evidence may be held against an absent source: `status != 'failed'` must not pass.
		other := n.args[1-i]
		return n.name != operators.Equals && n.name != operators.NotEquals || !other.observed && other.value != types.NullValue
	default:
		return n.name != "" && n.name != "type" && n.name != "dyn"
	}
}

// use is an expression's reading of a source, which is given by its place in compiler.sources.
type use struct {
	source int
	view   view
}

// expression is compiled CEL.
type expression struct {
	root       *node
	nodes      int
	uses       []use
	usesClaim  bool
	usesChange bool
}

// scope says what an expression may read, and what it must give.
type scope struct {
	slots []int
	// sources admits the sources by name; history admits `before` and `diff`.
	sources, history bool
	// result is nil if any type will do.
	result *cel.Type
}

// compiler compiles the expressions of one contract.
type compiler struct {
	lib     *library
	checker *cel.Env
	// sources and params are sorted.
	sources, params []string
	size            int
	fieldUses       map[fieldUse]bool
}

func newCompiler(sources, params []string) (*compiler, error) {
	lib, err := loadLibrary()
	if err != nil {
		return nil, err
	}
	var variables []cel.EnvOption
	for _, name := range slices.Concat(slotNames, slices.Sorted(maps.Keys(viewNames)), sources) {
		variables = append(variables, cel.Variable(name, cel.DynType))
	}
	checker, err := lib.checker.Extend(variables...)
	return &compiler{lib: lib, checker: checker, sources: sources, params: params, fieldUses: map[fieldUse]bool{}}, err
}

// compile words its errors to follow the name of the expression's owner.
func (c *compiler) compile(text string, s scope) (*expression, error) {
	c.size += len(text)
	switch {
	case text == "":
		return nil, errors.New("has no expression")
	case len(text) > maxExpressionSize:
		return nil, fmt.Errorf("is longer than %d bytes", maxExpressionSize)
	case c.size > maxTotalExpressions:
		return nil, fmt.Errorf("takes the contract's expressions past %d bytes in all", maxTotalExpressions)
	}
	expanded, issues := c.checker.Parse(text)
	if issues.Err() != nil {
		return nil, notCEL(issues.Errors())
	}
	written, problems := c.lib.parser.Parse(common.NewTextSource(text))
	if errs := problems.GetErrors(); len(errs) > 0 {
		return nil, notCEL(errs)
	}
	b := builder{compiler: c, scope: s, info: written.SourceInfo(), text: []rune(text), expression: &expression{}}
	if b.root = b.build(written.Expr()); b.err != nil {
		return nil, b.err
	}
	loosen(expanded.NativeRep())
	checked, issues := c.checker.Check(expanded)
	if issues.Err() != nil {
		return nil, notCEL(issues.Errors())
	}
	if got := checked.OutputType(); s.result != nil && got.Kind() != types.DynKind && got.Kind() != s.result.Kind() {
		return nil, fmt.Errorf("gives %s, but must give %s", got, s.result.TypeName())
	}
	for _, u := range b.root.fieldUses() {
		c.fieldUses[u] = true
	}
	return b.expression, nil
}

// loosen hides from the type checker what it would get wrong or choke on: the type of null, the kinds
// of number, which are one here, and the types of built containers, which can double in size with each step.
func loosen(tree *ast.AST) {
	factory, id := ast.NewExprFactory(), ast.MaxID(tree)
	isBuilt := func(e ast.Expr) bool { return e.Kind() != ast.LiteralKind }
	ast.PostOrderVisit(tree.Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		id++
		switch {
		case e.Kind() == ast.LiteralKind && e.AsLiteral() == types.NullValue:
			e.SetKindCase(factory.NewIdent(id, anyNull))
		case e.Kind() == ast.LiteralKind && (e.AsLiteral().Type() == types.DoubleType || e.AsLiteral().Type() == types.UintType):
			e.SetKindCase(factory.NewLiteral(id, types.IntOne))
		case e.Kind() == ast.CallKind && slices.Contains([]string{"double", "uint", "sqrt"}, e.AsCall().FunctionName()):
			call := factory.NewUnspecifiedExpr(id)
			call.SetKindCase(e)
			e.SetKindCase(factory.NewCall(id, "int", call))
		case e.ID() == tree.Expr().ID():
		case e.Kind() == ast.MapKind:
			e.SetKindCase(factory.NewCall(id, "dyn", factory.NewMap(id, e.AsMap().Entries())))
		case e.Kind() == ast.ListKind && slices.ContainsFunc(e.AsList().Elements(), isBuilt):
			e.SetKindCase(factory.NewCall(id, "dyn", factory.NewList(id, e.AsList().Elements(), e.AsList().OptionalIndices())))
		}
	}))
}

func notCEL(errs []*common.Error) error {
	return fmt.Errorf("does not compile: %s (at column %d of the expression)", shorten(errs[0].Message, maxDetail), errs[0].Location.Column()+1)
}

// builder turns one syntax tree into nodes. It keeps the first error and carries on.
type builder struct {
	*compiler
	*expression
	scope  scope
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
	n.text = shorten(text, maxShown)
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
	if f, ok := n.value.(*fault); ok {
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
	n.value = n.call(&machine{}, n, values)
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
				return numberOf(digits)
			}
		}
	}
	return errorf("cannot read the number %v exactly; write it as decimal('…')", rounded)
}

func (b *builder) identifier(n *node, name string) {
	for i, local := range slices.Backward(b.locals) {
		if local == name {
			n.op, n.slot, n.observed = opLocal, i, true
			return
		}
	}
	slot := slices.Index(slotNames, name)
	_, isView := viewNames[name]
	switch {
	case slices.Contains(b.scope.slots, slot):
		n.op, n.slot, n.observed = opGlobal, slot, slot >= slotItem
		b.usesClaim = b.usesClaim || slot == slotClaim
		b.usesChange = b.usesChange || slot == slotChange
	case b.scope.sources && slices.Contains(b.sources, name):
		b.source(n, name, viewNow)
	case typeNames[name] != nil:
		n.value = typeNames[name]
	case isView && b.scope.history:
		b.refuse("reads %q on its own; name a source, as in %s.NAME", name, name)
	case slot >= 0 || isView || slices.Contains(b.sources, name):
		b.refuse("reads %q, which is not available here; it can read %s", name, strings.Join(b.visible(), ", "))
	case slices.Contains(b.params, name) && slices.Contains(b.scope.slots, slotParams):
		b.refuse("reads %q; did you mean %q?", name, "params."+name)
	default:
		b.refuse("reads %q%s", name, suggest(name, b.visible()))
	}
}

func (b *builder) visible() []string {
	names := slices.Clone(b.locals)
	if b.scope.sources {
		names = append(names, b.sources...)
	}
	for _, slot := range b.scope.slots {
		names = append(names, slotNames[slot])
	}
	return names
}

func (b *builder) source(n *node, name string, v view) {
	i := slices.Index(b.sources, name)
	if i < 0 {
		b.refuse("reads the source %q%s", name, suggest(name, b.sources))
		return
	}
	n.op, n.slot, n.observed = opGlobal, sourceSlot(i, v), true
	if !slices.Contains(b.uses, use{i, v}) {
		b.uses = append(b.uses, use{i, v})
	}
}

// selection builds from[key]. Where the fields of from are known, a wrong one is refused now.
func (b *builder) selection(n *node, from ast.Expr, key *node) {
	field, named := key.value.(types.String)
	if v, ok := viewNames[from.AsIdent()]; ok && named && !n.optional && b.scope.history && !slices.Contains(b.locals, from.AsIdent()) {
		b.source(n, string(field), v)
		return
	}
	n.op, n.args = opSelect, []*node{b.build(from), key}
	if fields, known := b.fieldsOf(n.args[0]); known && named && !slices.Contains(fields, string(field)) {
		b.refuse("reads %q%s", n.args[0].text+"."+string(field), suggest(string(field), fields))
	}
}

func (b *builder) fieldsOf(n *node) (fields []string, known bool) {
	switch {
	case n.op != opGlobal:
		return nil, false
	case n.slot == slotParams:
		return b.params, true
	case n.slot == slotClaim:
		return []string{"status", "output"}, true
	case n.slot == slotChange:
		return []string{"result", "added", "removed", "changed"}, true
	case n.slot == slotRun:
		return []string{"key", "opened_at"}, true
	}
	return []string{"added", "removed", "changed"}, n.slot >= firstSourceSlot && view(n.slot-firstSourceSlot)%views == viewDiff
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
	if n.name == "matches" && len(n.args) == 2 && n.args[1].op == opLiteral && kindOf(n.args[1].value) == kindText {
		var err *fault
		if n.pattern, err = compilePattern(textOf(n.args[1].value)); err != nil {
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
