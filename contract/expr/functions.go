package expr

import (
	"cmp"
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
type function func(m *Machine, n *node, args []ref.Val) ref.Val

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
	"type":             func(_ *Machine, _ *node, args []ref.Val) ref.Val { return typeOf(args[0]) },
	"optional.of":      func(_ *Machine, _ *node, args []ref.Val) ref.Val { return types.OptionalOf(args[0]) },
	"value":            valueOfEnd,
	"size":             size,
	"base64.decode":    eitherAlphabet,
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

func itself(_ *Machine, _ *node, args []ref.Val) ref.Val { return args[0] }

var standardAlphabet = strings.NewReplacer("-", "+", "_", "/")

// eitherAlphabet lets the library also decode the base64 that is made for URLs, as Gmail sends it.
func eitherAlphabet(_ *Machine, _ *node, args []ref.Val) ref.Val {
	if text, ok := args[0].(types.String); ok {
		args[0] = types.String(standardAlphabet.Replace(string(text)))
	}
	return nil
}

func arithmetic(m *Machine, n *node, args []ref.Val) ref.Val {
	if KindOf(args[0]) != KindNumber || KindOf(args[1]) != KindNumber {
		return nil
	}
	return m.calculate(n.name, args[0], args[1])
}

func add(m *Machine, n *node, args []ref.Val) ref.Val {
	if xs, ok := ItemsOf(args[0]); ok {
		if ys, ok := ItemsOf(args[1]); ok {
			m.Spend(len(xs) + len(ys))
			return NewList(slices.Concat(xs, ys))
		}
	}
	return arithmetic(m, n, args)
}

func onNumber(f func(*big.Rat) *big.Rat) function {
	return func(m *Machine, _ *node, args []ref.Val) ref.Val {
		if KindOf(args[0]) != KindNumber {
			return nil
		}
		m.Spend(8)
		return fromExact(f(m.exactOf(args[0])))
	}
}

func ofEveryNumber(holds types.Bool) function {
	return func(_ *Machine, n *node, args []ref.Val) ref.Val {
		if KindOf(args[0]) != KindNumber {
			return misuse(n, args)
		}
		return holds
	}
}

// toNumber evaluates decimal(x), decimal(x, separator) and double(x).
func toNumber(m *Machine, n *node, args []ref.Val) ref.Val {
	var mark Separator
	if len(args) == 2 {
		if mark = Separator(TextOf(args[1])); mark != DecimalPoint && mark != DecimalComma {
			return Errorf("%s: the decimal separator must be '.' or ','", n.text)
		}
	}
	if KindOf(args[0]) == KindNumber {
		return args[0]
	}
	if KindOf(args[0]) != KindText {
		return misuse(n, args)
	}
	m.Spend(16 + Length(args[0])/2)
	number, err := ReadNumber(TextOf(args[0]), mark, false)
	switch {
	case errors.Is(err, ErrAmbiguous):
		return Errorf("%s is %v; state the decimal separator, as in decimal(%s, '.') or decimal(%[3]s, ',')", Shown{args[0]}, err, n.args[0].text)
	case err != nil:
		return Errorf("%s is %v", Shown{args[0]}, err)
	}
	return number
}

func numberToText(_ *Machine, _ *node, args []ref.Val) ref.Val {
	if KindOf(args[0]) == KindNumber {
		return types.String(TextOf(args[0]))
	}
	return nil
}

func extreme(sign int) function {
	return func(m *Machine, n *node, args []ref.Val) ref.Val {
		if len(args) == 1 && KindOf(args[0]) == KindList {
			args = RowsOf(args[0])
		}
		if len(args) == 0 {
			return Faultf(FaultMiss, "%s is empty, so %s does not exist", n.args[0].text, n.text)
		}
		best := args[0]
		for _, v := range args {
			if KindOf(v) != KindNumber {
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
func valueOfEnd(_ *Machine, n *node, args []ref.Val) ref.Val {
	o, ok := args[0].(*types.Optional)
	switch end := n.args[0]; {
	case !ok:
		return nil
	case o.HasValue():
		return o.GetValue()
	case end.op == opCall && (end.name == "first" || end.name == "last"):
		return Faultf(FaultMiss, "%s is empty, so %s does not exist", end.args[0].text, end.text)
	}
	return Errorf("%s has no value", n.args[0].text)
}

func size(m *Machine, n *node, args []ref.Val) ref.Val {
	if err := cmp.Or(m.lone(n.args[0], args[0]), wholeMap(n.args[0], args[0])); err != nil {
		return err
	}
	if items, ok := ItemsOf(args[0]); ok {
		return types.Int(len(items))
	}
	if of := n.args[0]; of.op == opGlobal && of.slot >= firstSourceSlot && KindOf(args[0]) == KindText {
		return Errorf("%s is text, not a list: %s; correct `items`, or count characters with size(string(%[1]s))", of.text, Shown{args[0]})
	}
	return nil
}

// zoneNamed stops the evaluation at an unknown name, since looking for a zone is too slow to let a loop go on trying.
func zoneNamed(name string) *time.Location {
	zone, err := FindZone(name)
	if err != nil {
		panic(Errorf("%s is %v", Shown{types.String(name)}, err))
	}
	return zone
}

func parseTime(m *Machine, n *node, args []ref.Val) ref.Val {
	if slices.ContainsFunc(args, func(v ref.Val) bool { return KindOf(v) != KindText }) {
		return misuse(n, args)
	}
	m.Spend(24 + (Length(args[0])+Length(args[1]))/2)
	t, err := ReadTime(TextOf(args[0]), TextOf(args[1]), zoneNamed(TextOf(args[2])))
	if err != nil {
		return Errorf("%s is %v", Shown{args[0]}, err)
	}
	return types.Timestamp{Time: t}
}

const maxPatternSize = 5000

// pattern is a regular expression with the size of its program, on which the cost of a match depends.
type pattern struct {
	*regexp.Regexp
	size int
}

func compilePattern(text string) (*pattern, *Fault) {
	if len(text) > maxPatternSize {
		return nil, Errorf("the pattern is longer than %d bytes", maxPatternSize)
	}
	tree, err := syntax.Parse(text, syntax.Perl)
	if err != nil {
		return nil, Errorf("%v", err)
	}
	size := patternSize(tree)
	if size > maxPatternSize {
		return nil, Errorf("the pattern %s is too complex", Shown{types.String(text)})
	}
	compiled, err := regexp.Compile(composed(text))
	if err != nil {
		return nil, Errorf("%v", err)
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

func matches(m *Machine, n *node, args []ref.Val) ref.Val {
	if KindOf(args[0]) != KindText || KindOf(args[1]) != KindText {
		return misuse(n, args)
	}
	p := n.pattern
	if p == nil {
		m.Spend(50 + 20*Length(args[1]))
		var err *Fault
		if p, err = compilePattern(TextOf(args[1])); err != nil {
			return err
		}
		m.Spend(5 * p.size)
	}
	m.Spend(Length(args[0]) * (p.size + 8) / 32)
	return types.Bool(p.MatchString(composed(TextOf(args[0]))))
}

// present resolves the optional entries of a list or map literal. It gives nil for one to leave out.
func present(n *node, i int, v ref.Val) ref.Val {
	if !slices.Contains(n.optionals, i) {
		return v
	}
	o, ok := v.(*types.Optional)
	switch {
	case !ok:
		return Errorf("%s is %s, not an optional", n.args[i].text, KindOf(v))
	case o.HasValue():
		return o.GetValue()
	}
	return nil
}

func makeList(m *Machine, n *node, args []ref.Val) ref.Val {
	m.Spend(4)
	items := make([]ref.Val, 0, len(args))
	for i, arg := range args {
		if arg = present(n, i, arg); IsFault(arg) {
			return arg
		} else if arg != nil {
			items = append(items, arg)
		}
	}
	return NewList(items)
}

func makeMap(m *Machine, n *node, args []ref.Val) ref.Val {
	members := make([]Member, 0, len(args)/2)
	for i := 0; i < len(args); i += 2 {
		m.Spend(2 + Length(args[i])/bytesPerStep)
		if KindOf(args[i]) != KindText {
			return Errorf("a map's keys are text, but %s is %s", n.args[i].text, KindOf(args[i]))
		}
		if value := present(n, i+1, args[i+1]); IsFault(value) {
			return value
		} else if value != nil {
			members = append(members, Member{TextOf(args[i]), value})
		}
	}
	o, repeated := newObject(members)
	if repeated != nil {
		return Errorf("the key %s is repeated", strconv.Quote(Shorten(*repeated, MaxShown)))
	}
	return o
}

func misuse(n *node, args []ref.Val) *Fault {
	kinds := make([]string, len(args))
	for i, arg := range args {
		kinds[i] = string(KindOf(arg))
	}
	return Errorf("%s cannot be worked out from %s", n.text, strings.Join(kinds, " and "))
}
