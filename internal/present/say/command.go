package say

import (
	"regexp"
	"strings"
)

var plainWord = regexp.MustCompile(`^\w[\w%+,./:=@-]*$|^--[a-z-]*$`)

// Command writes a call of the readback command for a shell. It quotes each word that a shell could take for anything but text.
func Command(words ...string) string {
	line := "readback"
	for _, word := range words {
		if !plainWord.MatchString(word) {
			word = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
		line += " " + word
	}
	return line
}
