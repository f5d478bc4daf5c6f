package admission

import (
	"bytes"
	"errors"
	"io"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"

	_ "github.com/readback/readback/internal/testkit/seed"
)

func TestABodyIsReadWholeExactlyWhenItFits(t *testing.T) {
	const limit = 4 * chunkSize
	size := rapid.Custom(func(t *rapid.T) int {
		return max(0, rapid.IntRange(0, 6).Draw(t, "chunks")*chunkSize+rapid.IntRange(-1, 1).Draw(t, "more"))
	})
	rapid.Check(t, func(t *rapid.T) {
		capacity := Capacity{Limits: Limits{BatchBytes: limit}}
		var leaves []func()
		held := 0
		for i, size := range rapid.SliceOfN(size, 1, 6).Draw(t, "sizes") {
			ctx, release, err := capacity.Enter(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			leaves = append(leaves, release)
			sent := bytes.Repeat([]byte{byte(i), 1, 2}, size)[:size]
			stated := rapid.SampledFrom([]int64{-1, int64(size)}).Draw(t, "stated")
			got, err := ReadAll(Hold(ctx, Batches, io.NopCloser(iotest.HalfReader(bytes.NewReader(sent))), stated))
			if share := max(0, size-SmallBody); share == 0 || Fits(limit, int64(held), int64(held), int64(share)) {
				if held += share; err != nil || !bytes.Equal(got, sent) {
					t.Fatalf("%d bytes were read as %d: %v", size, len(got), err)
				}
			} else if !errors.Is(err, bodyRoom.full) {
				t.Fatalf("%d bytes beside %d: %v", size, held, err)
			}
			if _, _, counted := capacity.Held(); counted != int64(held) {
				t.Fatalf("%d bytes are counted, and %d held", counted, held)
			}
		}
		for _, release := range leaves {
			release()
		}
		if requests, _, counted := capacity.Held(); requests != 0 || counted != 0 {
			t.Fatalf("%d requests and %d bytes are left", requests, counted)
		}
	})
}
