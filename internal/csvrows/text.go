package csvrows

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// The words that a spreadsheet reads as part of a value, in English, German, French, Spanish, Italian, Portuguese and Dutch.
var (
	truthWords = strings.Fields("true false wahr falsch vrai faux verdadero falso vero verdadeiro waar onwaar")
	// A month or a weekday may be cut to three letters or more.
	calendarWords = strings.Fields(`january february march april may june july august september october november december
		monday tuesday wednesday thursday friday saturday sunday
		januar jänner februar märz mrz mai juni juli oktober dezember janvier février mars avril juin juillet août septembre octobre novembre décembre
		enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre
		gennaio febbraio aprile maggio giugno luglio settembre ottobre dicembre
		janeiro fevereiro março maio junho julho setembro outubro novembro dezembro januari februari maart mrt mei augustus`)
	clockWords = strings.Fields("am pm a p t de")
)

var (
	// A spreadsheet may take for a formula, a number or a date whatever does not begin with a letter.
	notAWord = regexp.MustCompile(`^\PL`)
	money    = regexp.MustCompile(`(?i)^(usd|eur|gbp|chf|kr|zł|kč|rs|rp|r|fr|[a-z]{1,2}\$)[-. ]*\d[\d.,' ]*$`)
	// Where the list separator is not a comma, a cell may begin in the middle of a field.
	innerFormula = regexp.MustCompile(`([;\t\r\n])([ "]*[-=+@])`)
)

// AsText marks text with an apostrophe wherever a spreadsheet would otherwise interpret it.
func AsText(text string) string {
	if notAWord.MatchString(text) || money.MatchString(text) || slices.Contains(truthWords, strings.ToLower(strings.TrimSpace(text))) || isDate(text) {
		text = "'" + text
	}
	return innerFormula.ReplaceAllString(text, "$1'$2")
}

// isDate reports text that has a number, begins with a month or a weekday, and has no word that a date could not have.
func isDate(text string) bool {
	words := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) })
	return strings.ContainsFunc(text, unicode.IsDigit) && len(words) > 0 && inCalendar(words[0]) &&
		!slices.ContainsFunc(words, func(word string) bool { return !inCalendar(word) && !slices.Contains(clockWords, word) })
}

func inCalendar(word string) bool {
	return utf8.RuneCountInString(word) >= 3 && slices.ContainsFunc(calendarWords, func(name string) bool { return strings.HasPrefix(name, word) })
}
