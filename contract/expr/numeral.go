package expr

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"cel.dev/cel-go/common/types/ref"
)

// Separator is the mark between a number's whole part and its fraction, or "" if the contract does not state it.
type Separator string

// The separators that a contract can state.
const (
	DecimalPoint Separator = "."
	DecimalComma Separator = ","
)

// Why a text gives no number.
var (
	errNotNumber = errors.New("not a number")
	ErrAmbiguous = errors.New("ambiguous, as its separator may mark a fraction or thousands")

	// amount parts a number as people write it into a sign, a currency sign, a sign, and the digits with their separators.
	amount = regexp.MustCompile(`^([-+−]?)(\p{Sc}?\pZ*)([-+−]?)([.,]?\d(?:[\d.,'’\pZ]*\d)?)\pZ*\p{Sc}?$`)
	// grouped is a whole part whose groups are of three digits or, as in India, of two and then three.
	grouped = regexp.MustCompile(`^(\d*|[1-9]\d{0,2}(_\d{3})+|[1-9]\d?(_\d\d)+_\d{3})$`)
)

// ReadNumber reads a number as pages and files show it, such as -$1,234.50 or 1.234,50 €.
// If whole is set, it takes no reading with a fraction. Its errors follow the words "the text is".
func ReadNumber(text string, mark Separator, whole bool) (ref.Val, error) {
	numbers := readings(text, mark)
	if whole && len(numbers) > 0 {
		if numbers = slices.DeleteFunc(numbers, func(n ref.Val) bool { return !IsWhole(n) }); len(numbers) == 0 {
			return nil, errors.New("not a whole number")
		}
	}
	switch {
	case len(numbers) == 1:
		return numbers[0], nil
	case len(numbers) > 1:
		return nil, ErrAmbiguous
	case mark != "":
		return nil, fmt.Errorf("%w with the decimal separator %q", errNotNumber, mark)
	}
	return nil, errNotNumber
}

// readings gives each number that a text could stand for.
func readings(text string, mark Separator) []ref.Val {
	text = strings.TrimSpace(text)
	parts := amount.FindStringSubmatch(text)
	if parts == nil {
		// A program wrote it, as in 1.5e3.
		if n := NumberOf(text); mark != DecimalComma && !IsFault(n) {
			return []ref.Val{n}
		}
		return nil
	}
	sign, currency, digits := strings.ReplaceAll(parts[1]+parts[3], "−", "-"), parts[2], parts[4]
	// A plain space parts two numbers as often as two groups of one.
	if len(sign) > 1 || mark == "" && strings.Contains(digits, " ") {
		return nil
	}
	var numbers []ref.Val
	for _, candidate := range []Separator{DecimalPoint, DecimalComma} {
		if mark != "" && mark != candidate {
			continue
		}
		if plain, ok := ungroup(digits, candidate); ok {
			if n := NumberOf(sign + plain); !IsFault(n) && !slices.Contains(numbers, n) {
				numbers = append(numbers, n)
			}
		}
	}
	// $1,299 and £1,299 are how English writes thousands.
	if len(numbers) > 1 && (currency == "$" || currency == "£") && strings.Contains(digits, ",") {
		return numbers[:1]
	}
	return numbers
}

// ungroup rewrites digits with a decimal point and no groups, if the groups are regular and have one mark between them.
func ungroup(digits string, mark Separator) (string, bool) {
	whole, fraction, _ := strings.Cut(digits, string(mark))
	if rest := []rune(strings.TrimLeft(whole, "0123456789")); len(rest) > 0 {
		if whole = strings.ReplaceAll(whole, string(rest[0]), "_"); !grouped.MatchString(whole) {
			return "", false
		}
	}
	return strings.ReplaceAll(whole, "_", "") + "." + fraction, true
}
