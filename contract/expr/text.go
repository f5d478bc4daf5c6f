package expr

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"golang.org/x/text/unicode/norm"
)

// Evidence holds times, amounts and versions as text, and one value has many spellings. So texts are equal
// only where they surely mean the same, unequal only where they surely do not, and ordered only in known forms.

// maxDecomposed is how many times longer one Unicode normal form of a text can be than another.
const maxDecomposed = 4

func (m *Machine) equalTexts(a, b string) ref.Val {
	switch {
	case a == b:
		return types.True
	case max(len(a), len(b)) <= maxDecomposed*min(len(a), len(b)) && composed(a) == composed(b):
		return types.True
	case max(len(a), len(b)) > maxDigits:
		return types.False
	}
	if x, ok := momentOf(a); ok {
		y, ok := momentOf(b)
		switch {
		case ok && x.form == y.form:
			return types.Bool(x.at.Equal(y.at))
		case ok && (x.at.Equal(y.at) || x.clock().Equal(y.clock())):
			return unlikeMoments(a, b)
		}
		return types.False
	}
	if !sameDigits(a, b) {
		return types.False
	}
	m.Spend(16)
	if x, y := quantityOf(a), quantityOf(b); x.mayEqual(y) {
		return Errorf("%s and %s may be one number spelled in two ways; wrap each in decimal() to compare them as numbers, or in bytes() to compare the spelling",
			Shown{types.String(a)}, Shown{types.String(b)})
	}
	return types.False
}

// composed gives a text in Unicode's normal form C.
func composed(text string) string { return norm.NFC.String(text) }

// quantity is what a text may stand for as a number, with the currency or unit beside it.
type quantity struct {
	numbers []ref.Val
	unit    string
}

var (
	withUnit = regexp.MustCompile(`^\s*(?:([A-Z]{3})\pZ)?(.*?)(?:\pZ?(%)|\pZ(\pL+))?\s*$`)
	// zeroLike is a hexadecimal id that would read as zero times a power of ten.
	zeroLike = regexp.MustCompile(`^0+[eE]\d+$`)
)

func quantityOf(text string) (q quantity) {
	parts := withUnit.FindStringSubmatch(text)
	if parts == nil || zeroLike.MatchString(parts[2]) {
		return q
	}
	q.numbers = slices.Concat(readings(parts[2], DecimalPoint), readings(parts[2], DecimalComma))
	q.unit = parts[1] + parts[3] + parts[4]
	if i := strings.IndexFunc(text, func(r rune) bool { return unicode.Is(unicode.Sc, r) }); i >= 0 {
		sign, _ := utf8.DecodeRuneInString(text[i:])
		q.unit += string(sign)
	}
	return q
}

func (q quantity) mayEqual(other quantity) bool {
	return (q.unit == other.unit || q.unit == "" || other.unit == "") &&
		slices.ContainsFunc(q.numbers, func(n ref.Val) bool { return slices.Contains(other.numbers, n) })
}

// significant gives a text's digits, up to an exponent and without the zeros at either end, which all spellings of a number share.
func significant(into []byte, text string) (digits []byte, found bool) {
	for i := range len(text) {
		switch c := text[i]; {
		case c >= '1' && c <= '9', c == '0' && len(into) > 0:
			into, found = append(into, c), true
		case c == '0':
			found = true
		case c >= 'a' && c <= 'z' && !found:
			return nil, false
		case found && (c == 'e' || c == 'E'):
			return trimZeros(into), true
		}
	}
	return trimZeros(into), found
}

func trimZeros(digits []byte) []byte {
	for len(digits) > 0 && digits[len(digits)-1] == '0' {
		digits = digits[:len(digits)-1]
	}
	return digits
}

// sameDigits is a quick test that all spellings of one number pass.
func sameDigits(a, b string) bool {
	var buffers [2][32]byte
	x, inA := significant(buffers[0][:0], a)
	y, inB := significant(buffers[1][:0], b)
	return inA && inB && string(x) == string(y)
}

// textIdentity is the same for equal texts. If loose, it is also the same for those that may be equal.
func textIdentity(text string, loose bool) string {
	if t, ok := momentOf(text); ok {
		if loose {
			t.form = formClock
		}
		return t.at.UTC().Format(string(t.form))
	}
	if loose && len(text) <= maxDigits {
		if digits, ok := significant(nil, text); ok && (strings.Trim(text, "0123456789") == "" || len(quantityOf(text).numbers) > 0) {
			return "#" + string(digits)
		}
	}
	return composed(text)
}

var (
	// digitForms sort rightly among texts that have their digits in the same places, and are otherwise alike.
	digitForms = regexp.MustCompile(`^(?:` + strings.Join([]string{
		`\d+`, // a count, or 20260301
		`\p{Sc}?\d+(?:,\d{3})*(?:\.\d\d?)?(?: ?[%\p{Sc}])?`,                       // an amount that is not negative
		`(?:\pL+[-_#/]?|#)+\d+(?:\.[a-z]+)?`,                                      // a numbered name, as INV-0042
		`\d{4}(?:[-/]\d\d){1,2}(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z| UTC)?)?`, // a date, year first
		`\d{4}-(?:W\d\d|Q\d)|\d{8}T\d{6}Z?`,                                       // a week, a quarter or a compact time
		`\d\d:\d\d(?::\d\d(?:\.\d+)?)?`,                                           // a 24-hour clock
		`v\d+(?:\.\d+)*|\d+\.\d+\.\d`,                                             // a version that cannot be a date
	}, "|") + `)$`)
	// codeForms sort rightly among texts of one length: a letter of either case, a hexadecimal id, a UUID and a ULID.
	codeForms = []*regexp.Regexp{
		regexp.MustCompile(`^[a-z]$`), regexp.MustCompile(`^[A-Z]$`), regexp.MustCompile(`^[0-9a-f]{16,}$`),
		regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`), regexp.MustCompile(`^[0-7][0-9A-HJKMNP-TV-Z]{25}$`),
	}
)

// orderTexts orders times as times, and other texts only if both have one fixed-width form that sorts rightly.
func orderTexts(a, b string) (int, *Fault) {
	if x, ok := momentOf(a); ok {
		if y, ok := momentOf(b); ok {
			if order, sure := x.order(y); sure {
				return order, nil
			}
			return 0, unlikeMoments(a, b)
		}
	}
	a, b = composed(a), composed(b)
	inBoth := func(form *regexp.Regexp) bool { return form.MatchString(a) && form.MatchString(b) }
	if a == b || len(a) == len(b) && (sameShape(a, b) && digitForms.MatchString(a) || slices.ContainsFunc(codeForms, inBoth)) {
		return strings.Compare(a, b), nil
	}
	return 0, Errorf("%s and %s are texts with no sure order; wrap each in decimal() or time(), or in bytes() to order them letter by letter",
		Shown{types.String(a)}, Shown{types.String(b)})
}

func isDigit(c byte) bool { return c >= '0' && c <= '9' }

// sameShape reports whether two texts of one length differ only digit for digit.
func sameShape(a, b string) bool {
	for i := range len(a) {
		if a[i] != b[i] && (!isDigit(a[i]) || !isDigit(b[i])) {
			return false
		}
	}
	return true
}

var mailAddress = regexp.MustCompile(`^[^@\s]+@[^@\s]+\.\pL+$`)

// orderNames sorts words and e-mail addresses. It is false where capitals or accents would make the order a matter of taste.
func orderNames(a, b string) (int, bool) {
	isName := func(text string) bool {
		return !strings.ContainsFunc(text, unicode.IsNumber) || mailAddress.MatchString(text)
	}
	a, b = composed(a), composed(b)
	i := 0
	for i < min(len(a), len(b)) && a[i] == b[i] {
		i++
	}
	plain := i == min(len(a), len(b)) || cmp.Or(a[i]&0x80, b[i]&0x80) == 0
	order := strings.Compare(a, b)
	return order, plain && isName(a) && isName(b) && order == strings.Compare(strings.ToLower(a), strings.ToLower(b))
}
