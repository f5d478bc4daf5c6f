package expr

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
)

const (
	maxExpressionSize = 8 << 10
	// maxTotalExpressions bounds the time that Parse spends on one contract.
	maxTotalExpressions = 128 << 10
)

// Slots are places in Machine.Globals. Each source has three, from firstSourceSlot on.
const (
	SlotParams = iota
	SlotClaim
	SlotRun
	SlotItem
	SlotBody
	SlotHeaders
	SlotNow
	SlotPage
	SlotChange
	firstSourceSlot
)

// SlotNames are what expressions call the slots.
var SlotNames = []string{"params", "claim", "run", "item", "body", "headers", "now", "page", "change"}

// View is one of the ways in which an expression sees a source.
type View int

// The views.
const (
	ViewNow View = iota
	ViewBefore
	ViewDiff
	viewCount
)

// ViewNames are what expressions call the views, but for the present one.
var ViewNames = map[string]View{"before": ViewBefore, "diff": ViewDiff}

// SourceSlot gives the slot of a source's view. A source is given by its place among the sorted names.
func SourceSlot(source int, v View) int { return firstSourceSlot + source*int(viewCount) + int(v) }

// TypeNames are the types that expressions can name.
var TypeNames = map[string]ref.Val{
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

// Use is an expression's reading of a source, which is given by its place in Compiler.Sources.
type Use struct {
	Source int
	View   View
}

// Expression is compiled CEL.
type Expression struct {
	root        *node
	nodes       int
	Uses        []Use
	ReadsClaim  bool
	ReadsChange bool
	// elements is its compiler's, which a later source may set.
	elements *bool
}

// Scope says what an expression may read, and what it must give.
type Scope struct {
	Slots []int
	// Sources admits the sources by name; history admits `before` and `diff`.
	Sources, History bool
	// Result is nil if any type will do.
	Result *cel.Type
}

// Compiler compiles the expressions of one contract.
type Compiler struct {
	lib     *library
	checker *cel.Env
	// Sources and params are sorted.
	Sources, Params []string
	Size            int
	FieldUses       map[FieldUse]bool
	// Elements is set to true if any source is XML: see [Machine.lone].
	Elements *bool
}

// NewCompiler takes the sorted names of a contract's sources and params.
func NewCompiler(sources, params []string) (*Compiler, error) {
	lib, err := loadLibrary()
	if err != nil {
		return nil, err
	}
	var variables []cel.EnvOption
	for _, name := range slices.Concat(SlotNames, slices.Sorted(maps.Keys(ViewNames)), sources) {
		variables = append(variables, cel.Variable(name, cel.DynType))
	}
	checker, err := lib.checker.Extend(variables...)
	return &Compiler{lib: lib, checker: checker, Sources: sources, Params: params, FieldUses: map[FieldUse]bool{}, Elements: new(false)}, err
}

// Compile words its errors to follow the name of the expression's owner.
func (c *Compiler) Compile(text string, s Scope) (*Expression, error) {
	c.Size += len(text)
	switch {
	case text == "":
		return nil, errors.New("has no expression")
	case len(text) > maxExpressionSize:
		return nil, fmt.Errorf("is longer than %d bytes", maxExpressionSize)
	case c.Size > maxTotalExpressions:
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
	b := builder{Compiler: c, scope: s, info: written.SourceInfo(), text: []rune(text), Expression: &Expression{elements: c.Elements}}
	if b.root = b.build(written.Expr()); b.err != nil {
		return nil, b.err
	}
	loosen(expanded.NativeRep())
	checked, issues := c.checker.Check(expanded)
	if issues.Err() != nil {
		return nil, notCEL(issues.Errors())
	}
	if got := checked.OutputType(); s.Result != nil && got.Kind() != types.DynKind && got.Kind() != s.Result.Kind() {
		return nil, fmt.Errorf("gives %s, but must give %s", got, s.Result.TypeName())
	}
	for _, u := range b.root.uses() {
		c.FieldUses[u] = true
	}
	return b.Expression, nil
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
	return fmt.Errorf("does not compile: %s (at column %d of the expression)", Shorten(errs[0].Message, maxDetail), errs[0].Location.Column()+1)
}
