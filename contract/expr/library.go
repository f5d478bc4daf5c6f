package expr

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/functions"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/ext"
	"cel.dev/cel-go/parser"
)

// anyNull stands in for null while types are checked. CEL would refuse
// `more ? page + 1 : null`, which is how paging ends.
const anyNull = "@null"

// library is what contracts take from cel-go.
type library struct {
	// checker type-checks expressions.
	checker *cel.Env
	// parser leaves macros such as all() as the calls that their author wrote.
	parser   *parser.Parser
	bindings map[string]*functions.Overload
}

var loadLibrary = sync.OnceValues(func() (*library, error) {
	checker, err := cel.NewEnv(
		cel.OptionalTypes(), ext.Strings(), ext.Lists(), ext.Sets(), ext.Math(), ext.Bindings(), ext.Encoders(ext.EncodersVersion(0)),
		cel.CrossTypeNumericComparisons(true), cel.EagerlyValidateDeclarations(true),
		cel.ASTValidators(cel.ValidateDurationLiterals(), cel.ValidateTimestampLiterals()),
		cel.Variable(anyNull, cel.DynType),
		cel.Function("decimal",
			cel.Overload("decimal_dyn", []*cel.Type{cel.DynType}, cel.DynType),
			cel.Overload("decimal_with_separator", []*cel.Type{cel.DynType, cel.StringType}, cel.DynType)),
		// Numbers are checked as ints, for which the library declares none of these.
		onInt("math.ceil", cel.IntType), onInt("math.floor", cel.IntType), onInt("math.round", cel.IntType), onInt("math.trunc", cel.IntType),
		onInt("math.isNaN", cel.BoolType), onInt("math.isInf", cel.BoolType), onInt("math.isFinite", cel.BoolType),
		cel.Function("time", cel.Overload("time_in_zone", []*cel.Type{cel.StringType, cel.StringType, cel.StringType}, cel.TimestampType)),
	)
	if err != nil {
		return nil, fmt.Errorf("setting up CEL: %w", err)
	}
	lib := &library{checker: checker, bindings: map[string]*functions.Overload{}}
	if lib.parser, err = parser.NewParser(parser.EnableOptionalSyntax(true), parser.EnableIdentEscapeSyntax(true)); err != nil {
		return nil, fmt.Errorf("setting up CEL: %w", err)
	}
	for name, declaration := range checker.Functions() {
		overloads, err := declaration.Bindings()
		if err != nil {
			return nil, fmt.Errorf("setting up CEL: %w", err)
		}
		for _, overload := range overloads {
			if overload.Operator == name {
				lib.bindings[name] = overload
			}
		}
	}
	return lib, nil
})

func onInt(name string, result *cel.Type) cel.EnvOption {
	return cel.Function(name, cel.Overload(name+"_int", []*cel.Type{cel.IntType}, result))
}

// function gives what a name calls, or nil.
func (lib *library) function(name string) function {
	own, binding := ownFunctions[name], lib.bindings[name]
	if own == nil && binding == nil {
		return nil
	}
	return func(m *Machine, n *node, args []ref.Val) ref.Val {
		if own != nil {
			if v := own(m, n, args); v != nil {
				return v
			}
		}
		return m.callLibrary(binding, n, args)
	}
}

// textReaders look into a text, so they get it in one normal form. Other functions pass it on as it was written.
var textReaders = []string{"contains", "startsWith", "endsWith", "indexOf", "lastIndexOf", "charAt", "substring", "size", "split", "replace", "reverse", "lowerAscii", "upperAscii"}

func (m *Machine) callLibrary(binding *functions.Overload, n *node, args []ref.Val) ref.Val {
	if binding == nil || binding.OperandTrait != 0 && !args[0].Type().HasTrait(binding.OperandTrait) {
		return misuse(n, args)
	}
	m.prepay(n.name, args)
	for i, arg := range args {
		if args[i] = toLibrary(arg, n.name == "format"); IsFault(args[i]) {
			return args[i]
		}
		if KindOf(arg) == KindText && slices.Contains(textReaders, n.name) {
			args[i] = types.String(composed(TextOf(arg)))
		}
	}
	// The library would load the zone from disk for each call of getHours(zone) and its kin.
	if len(args) == 2 && strings.HasPrefix(n.name, "get") && KindOf(args[1]) == KindText {
		if t, ok := args[0].(types.Timestamp); ok {
			args[1] = types.String(t.In(zoneNamed(TextOf(args[1]))).Format("-07:00"))
		}
	}
	var v ref.Val
	switch {
	case len(args) == 1 && binding.Unary != nil:
		v = binding.Unary(args[0])
	case len(args) == 2 && binding.Binary != nil:
		v = binding.Binary(args[0], args[1])
	case binding.Function != nil:
		v = binding.Function(args...)
	default:
		return misuse(n, args)
	}
	if err, ok := v.(*types.Err); ok {
		if strings.HasPrefix(err.Error(), "no such overload") {
			return misuse(n, args)
		}
		return Errorf("%s: %v", n.text, err)
	}
	return fromLibrary(v)
}

// prepay charges a library call for the most that it may do, before it does it.
func (m *Machine) prepay(name string, args []ref.Val) {
	m.Spend(3)
	for _, arg := range args {
		m.Spend(Length(arg) / bytesPerStep)
	}
	switch name {
	case "lists.range":
		if n, ok := args[0].(types.Int); ok {
			m.Spend(max(0, int(n)))
		}
	case "replace":
		m.Spend(occurrences(args[0], args[1]) * (1 + Length(args[2])) / bytesPerStep)
	case "split":
		m.Spend(2 * occurrences(args[0], args[1]))
	case "indexOf", "lastIndexOf":
		m.Spend(Length(args[0]) * Length(args[1]) / bytesPerStep)
	case "join":
		m.weigh(args[0])
		m.Spend(len(RowsOf(args[0])) * Length(args[len(args)-1]) / bytesPerStep)
	case "format":
		m.Spend(Length(args[0]))
		m.weigh(args[1])
	case "flatten":
		m.weigh(args[0])
	case "slice", "reverse", "optional.unwrap", "unwrapOpt":
		m.Spend(len(RowsOf(args[0])))
	}
}

func occurrences(text, part ref.Val) int {
	if KindOf(text) != KindText || KindOf(part) != KindText {
		return 0
	}
	return strings.Count(TextOf(text), TextOf(part))
}

// toLibrary makes a fraction the double that the library expects, unless that would change a decimal.
func toLibrary(v ref.Val, deep bool) ref.Val {
	switch v.(type) {
	case decimal, ratio:
		f, _ := strconv.ParseFloat(TextOf(v), 64)
		if _, ends := v.(decimal); ends && fromLibrary(types.Double(f)) != v {
			return Errorf("%s has more digits than this function keeps", Shown{v})
		}
		return types.Double(f)
	}
	if !deep {
		return v
	}
	parts := append([]ref.Val(nil), partsOf(v)...)
	for i, part := range parts {
		if parts[i] = toLibrary(part, true); IsFault(parts[i]) {
			return parts[i]
		}
	}
	switch KindOf(v) {
	case KindList:
		return NewList(parts)
	case KindMap:
		return makeMap(&Machine{}, &node{}, parts)
	default:
		return v
	}
}

// fromLibrary brings a result to the forms that the machine works with.
func fromLibrary(v ref.Val) ref.Val {
	switch v := v.(type) {
	case types.Double:
		return NumberOf(strconv.FormatFloat(float64(v), 'g', -1, 64))
	case types.Uint:
		return NumberOf(strconv.FormatUint(uint64(v), 10))
	}
	if items, ok := ItemsOf(v); ok {
		return NewList(items)
	}
	return v
}
