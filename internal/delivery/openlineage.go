package delivery

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/readback/readback/internal/record"
	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/lineage/openlineage"
)

// LeafEvents gives the events that a receipt brings about.
type LeafEvents func(context.Context, record.Leaf) ([]openlineage.Event, error)

// OpenLineage posts the events of every receipt in the log. The address is a consumer's base URL, or its endpoint.
//
// Any message may be repeated, and a START that is repeated after its run's end reopens the run. So one destination
// sends the STARTs, and a second sends the rest only for leaves that the first has durably left behind.
func OpenLineage(address, apiKey string, events LeafEvents) ([]Destination, error) {
	to, err := ParseEndpoint(address)
	if err != nil {
		return nil, err
	}
	u, _ := url.Parse(to.url) // it was parsed before
	if u.Path = strings.TrimRight(u.Path, "/"); !strings.HasSuffix(u.Path, "/lineage") {
		u.Path = strings.TrimSuffix(u.Path, "/api/v1") + "/api/v1/lineage"
	}
	to.url = u.String()

	header := http.Header{}
	if apiKey = strings.TrimSpace(apiKey); !httpguts.ValidHeaderFieldValue(apiKey) {
		return nil, errors.New("the API key must be one line of text")
	} else if apiKey != "" {
		header.Set("Authorization", "Bearer "+apiKey)
	}
	destination := func(kind string, starts bool) Destination {
		return Destination{
			Name: Name(kind, to.url), Kinds: []record.LeafKind{record.LeafReceipt}, FromStart: true,
			Deliver: func(ctx context.Context, leaf record.Leaf, _ []byte) ([]byte, error) {
				reading, cancel := context.WithTimeout(ctx, readTimeout)
				defer cancel()
				all, err := events(reading, leaf)
				if err != nil {
					return nil, fmt.Errorf("reading the run of leaf %d: %w", leaf.Index, err)
				}
				for _, event := range all {
					if (event.Type == openlineage.Start) != starts {
						continue
					}
					body, err := wire.Marshal(event)
					if err == nil {
						err = to.Post(ctx, header, body)
					}
					if err != nil {
						return nil, err
					}
				}
				return nil, nil
			},
		}
	}
	starts, ends := destination("openlineage-starts", true), destination("openlineage", false)
	ends.After = starts.Name
	return []Destination{starts, ends}, nil
}
