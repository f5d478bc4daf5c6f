package readback

import (
	"regexp"
	"strings"
)

var plainWord = regexp.MustCompile(`^\w[\w%+,./:=@-]*$|^--[a-z-]*$`)

// CommandLine writes a call of the readback command for a shell. It quotes each word that a shell could take for anything but text.
func CommandLine(words ...string) string {
	line := "readback"
	for _, word := range words {
		if !plainWord.MatchString(word) {
			word = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
		line += " " + word
	}
	return line
}
