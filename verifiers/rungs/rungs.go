// Package rungs is the table of the ways to read a source. To add one, write a package that declares a [reading.Rung], and list it in [All].
//
// The table starts nothing, so it also serves where contracts are only parsed and judged: see [Format].
package rungs

import (
	"slices"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/verifiers/browser"
	"github.com/readback/readback/verifiers/command"
	"github.com/readback/readback/verifiers/file"
	"github.com/readback/readback/verifiers/git"
	"github.com/readback/readback/verifiers/httpapi"
	"github.com/readback/readback/verifiers/imap"
	"github.com/readback/readback/verifiers/mcp"
	"github.com/readback/readback/verifiers/reading"
	"github.com/readback/readback/verifiers/sql"
	"github.com/readback/readback/verifiers/webmcp"
)

// All has the rungs, in the order in which messages and the schema list them.
var All = []reading.Rung{
	httpapi.Rung,
	browser.Rung,
	sql.Rung,
	mcp.Rung,
	webmcp.Rung,
	file.Rung,
	imap.Rung,
	git.Rung,
	command.Rung,
}

// Format parses and loads contracts whose sources may use any of them.
var Format = func() (format contract.Format) {
	for _, rung := range All {
		format = append(format, rung.Rung)
	}
	return format
}()

// TimesItself reports whether a rung bounds its own reads.
func TimesItself(name readback.Rung) bool {
	return slices.ContainsFunc(All, func(rung reading.Rung) bool { return rung.Name == name && rung.TimesItself })
}

// InBrowser reports whether a rung's reads count as time in a browser.
func InBrowser(name readback.Rung) bool {
	return slices.ContainsFunc(All, func(rung reading.Rung) bool { return rung.Name == name && rung.InBrowser })
}
