package contract

import (
	"errors"
	"math/big"
	"regexp"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"
	"time"

	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
)

// function gets operands that are not faults. It must not keep the slice.
type function func(m *machine, n *node, args []ref.Val) ref.Val

// ownFunctions replace those of CEL's functions that round, compare loosely or take
// quadratic time. One that returns nil leaves the call to the library.
var ownFunctions = map[string]function{
	operators.Add:      add,
	operators.Subtract: arithmetic,
	operators.Multiply: arithmetic,
	operators.Divide:   arithmetic,
	operators.Modulo:   arithmetic,
	operators.Negate:   onNumber(func(r *big.Rat) *big.Rat { return r.Neg(r) }),
	"math.abs":         onNumber(func(r *big.Rat) *big.Rat { return r.Abs(r) }),
	"math.sign":        onNumber(func(r *big.Rat) *big.Rat { return r.SetInt64(int64(r.Sign())) }),
	"math.ceil":        onNumber(ceil),
	"math.floor":       onNumber(floor),
	"math.round":       onNumber(round),
	"math.trunc":       onNumber(truncate),
	"int":              onNumber(truncate),
	"math.isNaN":       ofEveryNumber(false),
	"math.isInf":       ofEveryNumber(false),
	"math.isFinite":    ofEveryNumber(true),
	"math.greatest":    extreme(1),
	"math.least":       extreme(-1),
	"decimal":          toNumber,
	"double":           toNumber,
	"string":           numberToText,
	"dyn":              itself,
	"type":             func(_ *machine, _ *node, args []ref.Val) ref.Val { return typeOf(args[0]) },
	"optional.of":      func(_ *machine, _ *node, args []ref.Val) ref.Val { return types.OptionalOf(args[0]) },
	"value":            valueOfEnd,
	"size":             size,
	"time":             parseTime,
	"matches":          matches,
	"sort":             sortList(itself),
	"distinct":         distinct,
	"sets.contains":    compareSets,
	"sets.equivalent":  compareSets,
	"sets.intersects":  compareSets,
	"hasAll":           compareSets,
	"hasAny":           compareSets,
	"hasOnly":          compareSets,
	"hasExactly":       compareSets,
}

func itself(_ *machine, _ *node, args []ref.Val) ref.Val { return args[0] }

func arithmetic(m *machine, n *node, args []ref.Val) ref.Val {
	if kindOf(args[0]) != kindNumber || kindOf(args[1]) != kindNumber {
		return nil
	}
	return m.calculate(n.name, args[0], args[1])
}

func add(m *machine, n *node, args []ref.Val) ref.Val {
	if xs, ok := itemsOf(args[0]); ok {
		if ys, ok := itemsOf(args[1]); ok {
			m.spend(len(xs) + len(ys))
			return newList(slices.Concat(xs, ys))
		}
	}
	return arithmetic(m, n, args)
}

func onNumber(f func(*big.Rat) *big.Rat) function {
	return func(m *machine, _ *node, args []ref.Val) ref.Val {
		if kindOf(args[0]) != kindNumber {
			return nil
		}
		m.spend(8)
		return fromExact(f(m.exactOf(args[0])))
	}
}

func ofEveryNumber(holds types.Bool) function {
	return func(_ *machine, n *node, args []ref.Val) ref.Val {
		if kindOf(args[0]) != kindNumber {
			return misuse(n, args)
		}
		return holds
	}
}

// toNumber evaluates decimal(x), decimal(x, separator) and double(x).
func toNumber(m *machine, n *node, args []ref.Val) ref.Val {
	var mark separator
	if len(args) == 2 {
		if mark = separator(textOf(args[1])); mark != decimalPoint && mark != decimalComma {
			return errorf("%s: the decimal separator must be '.' or ','", n.text)
		}
	}
	if kindOf(args[0]) == kindNumber {
		return args[0]
	}
	if kindOf(args[0]) != kindText {
		return misuse(n, args)
	}
	m.spend(16 + length(args[0])/2)
	number, err := readNumber(textOf(args[0]), mark, false)
	switch {
	case errors.Is(err, errAmbiguous):
		return errorf("%s is %v; state the decimal separator, as in decimal(%s, '.') or decimal(%[3]s, ',')", shown{args[0]}, err, n.args[0].text)
	case err != nil:
		return errorf("%s is %v", shown{args[0]}, err)
	}
	return number
}

func numberToText(_ *machine, _ *node, args []ref.Val) ref.Val {
	if kindOf(args[0]) == kindNumber {
		return types.String(textOf(args[0]))
	}
	return nil
}

func extreme(sign int) function {
	return func(m *machine, n *node, args []ref.Val) ref.Val {
		if len(args) == 1 && kindOf(args[0]) == kindList {
			args = rowsOf(args[0])
		}
		if len(args) == 0 {
			return faultf(faultMiss, "%s is empty, so %s does not exist", n.args[0].text, n.text)
		}
		best := args[0]
		for _, v := range args {
			if kindOf(v) != kindNumber {
				return misuse(n, []ref.Val{v})
			}
			if order, _ := m.order(v, best); order == sign {
				best = v
			}
		}
		return best
	}
}

// valueOfEnd makes list.first().value() on an empty list the same miss as list[0].
func valueOfEnd(_ *machine, n *node, args []ref.Val) ref.Val {
	o, ok := args[0].(*types.Optional)
	switch end := n.args[0]; {
	case !ok:
		return nil
	case o.HasValue():
		return o.GetValue()
	case end.op == opCall && (end.name == "first" || end.name == "last"):
		return faultf(faultMiss, "%s is empty, so %s does not exist", end.args[0].text, end.text)
	}
	return errorf("%s has no value", n.args[0].text)
}

func size(_ *machine, n *node, args []ref.Val) ref.Val {
	if err := wholeMap(n.args[0], args[0]); err != nil {
		return err
	}
	if items, ok := itemsOf(args[0]); ok {
		return types.Int(len(items))
	}
	if of := n.args[0]; of.op == opGlobal && of.slot >= firstSourceSlot && kindOf(args[0]) == kindText {
		return errorf("%s is text, not a list: %s; correct `items`, or count characters with size(string(%[1]s))", of.text, shown{args[0]})
	}
	return nil
}

// zoneNamed stops the evaluation at an unknown name, since looking for a zone is too slow to let a loop go on trying.
func zoneNamed(name string) *time.Location {
	zone, err := findZone(name)
	if err != nil {
		panic(errorf("%s is %v", shown{types.String(name)}, err))
	}
	return zone
}

func parseTime(m *machine, n *node, args []ref.Val) ref.Val {
	if slices.ContainsFunc(args, func(v ref.Val) bool { return kindOf(v) != kindText }) {
		return misuse(n, args)
	}
	m.spend(24 + (length(args[0])+length(args[1]))/2)
	t, err := readTime(textOf(args[0]), textOf(args[1]), zoneNamed(textOf(args[2])))
	if err != nil {
		return errorf("%s is %v", shown{args[0]}, err)
	}
	return types.Timestamp{Time: t}
}

const maxPatternSize = 5000

// pattern is a regular expression with the size of its program, on which the cost of a match depends.
type pattern struct {
	*regexp.Regexp
	size int
}

func compilePattern(text string) (*pattern, *fault) {
	if len(text) > maxPatternSize {
		return nil, errorf("the pattern is longer than %d bytes", maxPatternSize)
	}
	tree, err := syntax.Parse(text, syntax.Perl)
	if err != nil {
		return nil, errorf("%v", err)
	}
	size := patternSize(tree)
	if size > maxPatternSize {
		return nil, errorf("the pattern %s is too complex", shown{types.String(text)})
	}
	compiled, err := regexp.Compile(composed(text))
	if err != nil {
		return nil, errorf("%v", err)
	}
	return &pattern{compiled, size}, nil
}

func patternSize(tree *syntax.Regexp) int {
	size := 1
	if tree.Op == syntax.OpLiteral {
		size = len(tree.Rune)
	}
	for _, sub := range tree.Sub {
		size += patternSize(sub) * max(1, tree.Min, tree.Max)
	}
	return size
}

func matches(m *machine, n *node, args []ref.Val) ref.Val {
	if kindOf(args[0]) != kindText || kindOf(args[1]) != kindText {
		return misuse(n, args)
	}
	p := n.pattern
	if p == nil {
		m.spend(50 + 20*length(args[1]))
		var err *fault
		if p, err = compilePattern(textOf(args[1])); err != nil {
			return err
		}
		m.spend(5 * p.size)
	}
	m.spend(length(args[0]) * (p.size + 8) / 32)
	return types.Bool(p.MatchString(composed(textOf(args[0]))))
}

// present resolves the optional entries of a list or map literal. It gives nil for one to leave out.
func present(n *node, i int, v ref.Val) ref.Val {
	if !slices.Contains(n.optionals, i) {
		return v
	}
	o, ok := v.(*types.Optional)
	switch {
	case !ok:
		return errorf("%s is %s, not an optional", n.args[i].text, kindOf(v))
	case o.HasValue():
		return o.GetValue()
	}
	return nil
}

func makeList(m *machine, n *node, args []ref.Val) ref.Val {
	m.spend(4)
	items := make([]ref.Val, 0, len(args))
	for i, arg := range args {
		if arg = present(n, i, arg); isFault(arg) {
			return arg
		} else if arg != nil {
			items = append(items, arg)
		}
	}
	return newList(items)
}

func makeMap(m *machine, n *node, args []ref.Val) ref.Val {
	members := make([]member, 0, len(args)/2)
	for i := 0; i < len(args); i += 2 {
		m.spend(2 + length(args[i])/bytesPerStep)
		if kindOf(args[i]) != kindText {
			return errorf("a map's keys are text, but %s is %s", n.args[i].text, kindOf(args[i]))
		}
		if value := present(n, i+1, args[i+1]); isFault(value) {
			return value
		} else if value != nil {
			members = append(members, member{textOf(args[i]), value})
		}
	}
	o, repeated := newObject(members)
	if repeated != nil {
		return errorf("the key %s is repeated", strconv.Quote(shorten(*repeated, maxShown)))
	}
	return o
}

func misuse(n *node, args []ref.Val) *fault {
	kinds := make([]string, len(args))
	for i, arg := range args {
		kinds[i] = string(kindOf(arg))
	}
	return errorf("%s cannot be worked out from %s", n.text, strings.Join(kinds, " and "))
}
