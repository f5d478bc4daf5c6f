package reading

import (
	"strings"
	"testing"
)

func TestMeterBoundsASourcesBytes(t *testing.T) {
	var m Meter
	for range MaxSourceBytes / MaxPageBytes {
		if err := m.Page(MaxPageBytes); err != nil {
			t.Fatal(err)
		}
	}
	if err := m.Page(1); err == nil || !strings.Contains(err.Error(), "256 MiB") {
		t.Errorf("a byte past the limit gave %v", err)
	}
}
