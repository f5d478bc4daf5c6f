package otlp_test

import (
	"bytes"
	"context"
	"errors"
	"sync"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/readback/readback"
	"github.com/readback/readback/ingest/otlp"
	"github.com/readback/readback/lineage/prov"
)

// slowStore holds each insert until it is told to go on.
type slowStore struct {
	otlp.Store

	inserting, goOn chan struct{}
}

func (s slowStore) InsertSpans(context.Context, []prov.Span) error {
	s.inserting <- struct{}{}
	<-s.goOn
	return nil
}

func TestABatchWeighsByItsSpansAndNotOnlyItsBytes(t *testing.T) {
	store := slowStore{inserting: make(chan struct{}, 4), goOn: make(chan struct{})}
	spans := otlp.NewReceiver(store, nil, nil)
	accept := func(body []byte) error {
		_, err := spans.Accept(t.Context(), readback.Token{Name: "a", Role: readback.RoleAgent}, body, otlp.Protobuf)
		return err
	}
	light, err := proto.Marshal(requestWith("x", "12345678"))
	if err != nil {
		t.Fatal(err)
	}
	heavy := append(bytes.Repeat([]byte{0x0a, 0}, 150_000), light...) // 300 kB of empty resources
	var held sync.WaitGroup
	for _, body := range [][]byte{heavy, light} {
		held.Go(func() {
			if err := accept(body); err != nil {
				t.Error(err)
				store.inserting <- struct{}{}
			}
		})
		<-store.inserting
	}
	second := make(chan error, 1)
	held.Go(func() { second <- accept(heavy) })
	select {
	case <-store.inserting:
		t.Error("a second heavy batch was decoded")
	case err := <-second:
		if problem, ok := errors.AsType[*readback.Problem](err); !ok || !problem.Temporary() {
			t.Errorf("a second heavy batch got %v", err)
		}
	}
	close(store.goOn)
	held.Wait()
	if err := accept(heavy); err != nil {
		t.Errorf("afterwards: %v", err)
	}
}
