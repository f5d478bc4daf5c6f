package expr

import (
	"fmt"
	"math"
	"math/big"
	"reflect"
	"regexp"
	"strconv"
	"strings"

	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
)

const (
	// maxDigits bounds the numbers that take part in arithmetic and ordering.
	maxDigits = 1000
	// maxZeros is how many zeros a number is padded with before it takes an exponent.
	maxZeros = 20
	// quotientDigits is how many significant digits of a ratio are written, at least.
	quotientDigits = 40
)

// decimal is a number with an end to its digits that is not an int64, in its one canonical spelling. There is no
// floating point here: two numbers are equal only if their Go values are.
type decimal string

func (d decimal) ConvertToNative(reflect.Type) (any, error) { return nil, errNotNative }
func (d decimal) ConvertToType(t ref.Type) ref.Val          { return convertToType(d, t) }
func (d decimal) Equal(other ref.Val) ref.Val               { return types.Bool(other == ref.Val(d)) }
func (d decimal) Type() ref.Type                            { return types.DoubleType }
func (d decimal) Value() any                                { return string(d) }

// ratio is a quotient whose digits never end, in lowest terms, such as 100/3. It is rounded only when it is written.
type ratio string

func (r ratio) ConvertToNative(reflect.Type) (any, error) { return nil, errNotNative }
func (r ratio) ConvertToType(t ref.Type) ref.Val          { return convertToType(r, t) }
func (r ratio) Equal(other ref.Val) ref.Val               { return types.Bool(other == ref.Val(r)) }
func (r ratio) Type() ref.Type                            { return types.DoubleType }

func (r ratio) Value() any {
	exact, _ := new(big.Rat).SetString(string(r))
	return TextOf(NumberOf(exact.FloatString(quotientDigits + len(exact.Denom().String()))))
}

// wholeType is the type of a whole number. As 20 and 20.0 are one number, it is int and double at once.
type wholeType struct{ ref.Val }

func (wholeType) Equal(other ref.Val) ref.Val {
	_, whole := other.(wholeType)
	return types.Bool(whole || other == types.IntType || other == types.UintType || other == types.DoubleType)
}

func typeOf(v ref.Val) ref.Val {
	if IsWhole(v) {
		return wholeType{types.IntType}
	}
	return convertToType(v, types.TypeType)
}

// The spellings of a number.
var (
	JSONNumber    = regexp.MustCompile(`^-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?$`)
	WrittenNumber = regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$`)
)

// parseNumber reads text that matches writtenNumber.
func parseNumber(text string) (ref.Val, error) {
	mantissa, exponent := text, 0
	if i := strings.IndexAny(text, "eE"); i >= 0 {
		e, err := strconv.ParseInt(text[i+1:], 10, 32)
		if err != nil {
			return nil, fmt.Errorf("the exponent of %s is out of range", Shorten(text, MaxShown))
		}
		mantissa, exponent = text[:i], int(e)
	}
	whole, fraction, _ := strings.Cut(mantissa, ".")
	if len(whole) == len(text) {
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			return types.Int(n), nil
		}
	}
	padded := strings.TrimLeft(whole+fraction, "+-0")
	digits := strings.TrimRight(padded, "0")
	if digits == "" {
		return types.IntZero, nil
	}
	exponent += len(padded) - len(digits) - len(fraction)
	if exponent != int(int32(exponent)) { //nolint:gosec // the truncation is the test
		return nil, fmt.Errorf("the exponent of %s is out of range", Shorten(text, MaxShown))
	}
	spelled := spell(digits, exponent)
	if text[0] == '-' {
		spelled = "-" + spelled
	}
	if exponent >= 0 {
		if n, err := strconv.ParseInt(spelled, 10, 64); err == nil {
			return types.Int(n), nil
		}
	}
	return decimal(spelled), nil
}

func spell(digits string, exponent int) string {
	switch point := len(digits) + exponent; {
	case exponent > maxZeros || point < -maxZeros:
		return digits + "e" + strconv.Itoa(exponent)
	case exponent >= 0:
		return digits + strings.Repeat("0", exponent)
	case point > 0:
		return digits[:point] + "." + digits[point:]
	default:
		return "0." + strings.Repeat("0", -point) + digits
	}
}

// NumberOf reads a number exactly, or gives a fault.
func NumberOf(text string) ref.Val {
	if !WrittenNumber.MatchString(text) {
		return Errorf("%s is not a number", Shown{types.String(text)})
	}
	n, err := parseNumber(text)
	if err != nil {
		return Errorf("%v", err)
	}
	return n
}

// IsWhole reports whether a value is a number with no fraction.
func IsWhole(v ref.Val) bool {
	switch v := v.(type) {
	case types.Int:
		return true
	case decimal:
		return !strings.Contains(string(v), ".") && !strings.Contains(string(v), "e-")
	}
	return false
}

// exactOf gives a new copy of a number to work on. It stops the evaluation at one too long to work with.
func (m *Machine) exactOf(v ref.Val) *big.Rat {
	var text string
	switch v := v.(type) {
	case types.Int:
		return big.NewRat(int64(v), 1)
	case ratio:
		text = string(v)
	default:
		text = TextOf(v)
	}
	_, power, _ := strings.Cut(text, "e")
	exponent, _ := strconv.ParseFloat(power, 64) // with none, it is 0
	if len(text) > maxDigits || math.Abs(exponent) > maxDigits {
		panic(Errorf("%s has more than %d digits", Shown{v}, maxDigits))
	}
	m.Spend(8 + (len(text)+int(math.Abs(exponent)))/4)
	exact, _ := new(big.Rat).SetString(text)
	return exact
}

func fromExact(r *big.Rat) ref.Val {
	places, ends := r.FloatPrec()
	if !ends {
		return ratio(r.String())
	}
	n, err := parseNumber(r.FloatString(places))
	if err != nil {
		return Errorf("%v", err)
	}
	return n
}

func truncate(r *big.Rat) *big.Rat { return new(big.Rat).SetInt(new(big.Int).Quo(r.Num(), r.Denom())) }
func floor(r *big.Rat) *big.Rat    { return new(big.Rat).SetInt(new(big.Int).Div(r.Num(), r.Denom())) }

func ceil(r *big.Rat) *big.Rat { return r.Neg(floor(r.Neg(r))) }

// round takes a half away from zero.
func round(r *big.Rat) *big.Rat { return truncate(r.Add(r, big.NewRat(int64(r.Sign()), 2))) }

// calculate applies an arithmetic operator to two numbers, without overflow or truncation.
func (m *Machine) calculate(operator string, a, b ref.Val) ref.Val {
	if (operator == operators.Divide || operator == operators.Modulo) && b == ref.Val(types.IntZero) {
		return Errorf("division by zero")
	}
	if x, ok := a.(types.Int); ok {
		if y, ok := b.(types.Int); ok {
			if n, ok := calculateInts(operator, x, y).(types.Int); ok {
				return n
			}
		}
	}
	m.Spend(8)
	x, y := m.exactOf(a), m.exactOf(b)
	switch operator {
	case operators.Add:
		return fromExact(x.Add(x, y))
	case operators.Subtract:
		return fromExact(x.Sub(x, y))
	case operators.Multiply:
		return fromExact(x.Mul(x, y))
	case operators.Modulo:
		return fromExact(x.Sub(x, y.Mul(y, truncate(new(big.Rat).Quo(x, y)))))
	}
	return fromExact(x.Quo(x, y))
}

// calculateInts gives something other than an Int where the result is not one.
func calculateInts(operator string, x, y types.Int) ref.Val {
	switch {
	case operator == operators.Add:
		return x.Add(y)
	case operator == operators.Subtract:
		return x.Subtract(y)
	case operator == operators.Multiply:
		return x.Multiply(y)
	case operator == operators.Modulo:
		return x.Modulo(y)
	case x%y == 0:
		return x.Divide(y)
	}
	return nil
}
