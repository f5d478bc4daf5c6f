package browser

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"github.com/readback/readback/contract/expr"
	"github.com/readback/readback/verifiers/browser/webpage"
	"github.com/readback/readback/verifiers/reading"
	"github.com/readback/readback/verifiers/replies"
)

// reply is a JSON object that a page's script was answered with.
type reply struct {
	Address string `json:"address"`
	// Sent is the request's body, and At the time at which it left.
	Sent string  `json:"sent"`
	At   float64 `json:"at"`
	Text string  `json:"text"`
}

// listing is the latest part of a list that the page has asked for.
type listing struct {
	reply
	replies.Signs
}

// heard holds a reply to the checks of the http rung.
func (w *watch) heard(r reply) {
	body, err := expr.Decode([]byte(r.Text))
	if err != nil {
		return
	}
	said, request := replies.SignsIn(body), r.Address+" "+r.Sent
	w.mu.Lock()
	defer w.mu.Unlock()
	w.failures = slices.DeleteFunc(w.failures, func(f failure) bool { return f.request == request })
	if said.Failure != "" {
		// The reply is not quoted: it was meant for the page, and may hold its tokens.
		w.failures = append(w.failures, failure{request, reading.Unresolvedf(said.Failure,
			"%s answered 200 but reported a failure, so the page may lack data; list it under ignore if it carries none", withoutQuery(r.Address))})
	}
	if key := withoutQuery(r.Address) + " " + said.List; said.List != "" && r.At >= w.listings[key].At {
		if said.More == "" {
			r.Text = ""
		}
		w.listings[key] = listing{r, said}
	}
}

// checkListings refuses rows whose data says that there is more. Another list's data, such as that of a
// menu of notifications, has neither their number nor any of their values.
func (w *watch) checkListings(rows []row) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, l := range w.listings {
		if l.More != "" && (len(rows) == 0 || l.Rows > 0 && len(rows)%l.Rows == 0 && (l.Rows > 1 || len(rows) == 1) || slices.ContainsFunc(rows, l.mentions)) {
			return incomplete("the page's data from %s says that there is more (%s), and nothing fetched it; add next, more, scroll or a total", withoutQuery(l.Address), l.More)
		}
	}
	return nil
}

func (l listing) mentions(r row) bool {
	data := []byte(l.Text)
	return slices.ContainsFunc(r, func(cell *string) bool {
		if cell == nil || *cell == "" {
			return false
		}
		text := strings.TrimSpace(webpage.Seamless(*cell))
		quoted, _ := json.Marshal(text) // text always encodes
		return bytes.Contains(data, quoted) || bytes.Contains(data, []byte(":"+text+","))
	})
}
