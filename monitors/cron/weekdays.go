package cron

import (
	"regexp"
	"strconv"
	"strings"
)

// toSunday matches a part of the weekday field that is 7, or a range that ends on Sunday.
var toSunday = regexp.MustCompile(`(?i)^(?:(?:([0-7]|sun|mon|tue|wed|thu|fri|sat)-)?0?7|(mon|tue|wed|thu|fri|sat)-sun)(?:/([1-9]))?$`)

// withSundayAsZero rewrites the weekday 7, which cron takes for Sunday and the parser refuses.
func withSundayAsZero(expression string) string {
	const weekday, sunday, names = 4, 7, "sunmontuewedthufrisat"
	fields := strings.Fields(expression)
	if len(fields) != weekday+1 {
		return expression
	}
	var parts []string
	for part := range strings.SplitSeq(fields[weekday], ",") {
		match := toSunday.FindStringSubmatch(part)
		if match == nil {
			parts = append(parts, part)
			continue
		}
		first := sunday
		if from := strings.ToLower(match[1] + match[2]); len(from) == 1 {
			first = int(from[0] - '0')
		} else if from != "" {
			first = strings.Index(names, from) / len("sun")
		}
		step, _ := strconv.Atoi(match[3]) // 0 if there is none
		for d := first; d <= sunday; d += max(step, 1) {
			parts = append(parts, strconv.Itoa(d%sunday))
		}
	}
	fields[weekday] = strings.Join(parts, ",")
	return strings.Join(fields, " ")
}
