// Package export streams a server's runs as JSON Lines.
package export

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"net/url"
	"strconv"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/present"
	"github.com/readback/readback/internal/remote"
)

// PageSize is how many runs are in memory at once.
const PageSize = 200

// Stream writes every run that the query matches, a whole page at a time, and counts them.
// It tells progress how many are written, and the most that there can be. If a run's graph is cut, it writes all and then fails.
func Stream(ctx context.Context, c remote.Client, query url.Values, out io.Writer, progress func(done, most uint64)) (runs int, _ error) {
	query = maps.Clone(query)
	query.Set("limit", strconv.Itoa(PageSize))
	var cut []readback.RunID
	for {
		page, err := remote.Get[readback.ExportPage](ctx, c, "/v1/export?"+query.Encode())
		if err != nil && runs > 0 {
			return runs, fmt.Errorf("the export stopped after %d runs; add --before %s for the rest: %w", runs, query.Get("before"), err)
		} else if err != nil {
			return 0, err
		}
		var text bytes.Buffer
		for _, line := range page.Lines {
			fmt.Fprintln(&text, present.PlainJSON(string(line)))
		}
		if _, err := text.WriteTo(out); err != nil {
			return runs, err
		}
		runs, cut = runs+page.Runs, append(cut, page.Cut...)
		if page.Next == 0 && len(cut) > 0 {
			return runs, fmt.Errorf("all %d runs were written, but the graphs of %d are too large to be whole, first that of %s; readback:cut marks where", runs, len(cut), cut[0])
		} else if page.Next == 0 {
			return runs, nil
		}
		query.Set("before", strconv.FormatUint(page.Next, 10))
		progress(uint64(runs), uint64(runs)+page.Next-1)
	}
}
