package tool

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
)

// Offer is the tools at one address, and how they were reached.
type Offer struct {
	Rung    readback.Rung `json:"rung"`
	URL     string        `json:"url"`
	Login   string        `json:"login,omitempty"`
	Origins []string      `json:"origins,omitempty"`
	// Secrets gives, for each header that was sent, the secret that stands for its value.
	Secrets map[string]string `json:"secrets,omitempty"`
	Tools   []Descriptor      `json:"tools"`
}

// Sources writes YAML with a source for each tool. A required argument becomes a variable of
// its name. Whatever a server wrote is quoted, so that it cannot add a key or reach a terminal.
func (o Offer) Sources() string {
	var text strings.Builder
	line := func(format string, args ...any) { fmt.Fprintf(&text, format+"\n", args...) }
	line("# Keep only a tool that you know to change nothing, and declare each {variable} under params or vars.")
	for _, header := range slices.Sorted(maps.Keys(o.Secrets)) {
		line("# Set READBACK_SECRET_%s to the whole value of the header %s.", o.Secrets[header], header)
	}
	line("sources:")
	taken := map[string]bool{}
	for _, d := range o.Tools {
		line("  # %q", d.Description)
		if !d.SaysReadOnly {
			line("  # It does not say that it only reads.")
		}
		name := Identifier(d.Name)
		if !contract.CanNameSource(name) {
			name += "_tool"
		}
		for base, n := name, 2; taken[name]; n++ {
			name = base + "_" + strconv.Itoa(n)
		}
		taken[name] = true
		line("  %s:\n    %s:\n      url: %q", name, o.Rung, o.URL)
		if d.Frame != "" {
			line("      frame: %q", d.Frame)
		}
		if o.Login != "" {
			line("      login: %q", o.Login)
		}
		if len(o.Origins) > 0 {
			line(`      origins: ["%s"]`, strings.Join(o.Origins, `", "`))
		}
		var headers, args []string
		for _, header := range slices.Sorted(maps.Keys(o.Secrets)) {
			headers = append(headers, fmt.Sprintf(`%q: "${secret:%s}"`, header, o.Secrets[header]))
		}
		if headers != nil {
			line("      headers: {%s}", strings.Join(headers, ", "))
		}
		line("      tool: %q\n      pin: %s", d.Name, d.Pin)
		for _, arg := range d.Args {
			if arg.Required {
				args = append(args, strconv.Quote(arg.Name)+`: "{`+Identifier(arg.Name)+`}"`)
			} else {
				line("      # It also takes %q.", arg.Name)
			}
		}
		line("      args: {%s}", strings.Join(args, ", "))
	}
	return text.String()
}

// Identifier makes a name fit for a source, a variable or a secret.
func Identifier(name string) string {
	name = strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9' {
			return r
		}
		return '_'
	}, name)
	if name == "" || name[0] == '_' || name[0] <= '9' {
		return "tool" + name
	}
	return name
}
