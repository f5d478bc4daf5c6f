package world_test

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"github.com/readback/readback/internal/demo/world"
)

func TestAReadersWritesAreRecorded(t *testing.T) {
	w := world.New()
	for _, sent := range [][3]string{
		{http.MethodGet, "/v1/refunds", world.ReadKey}, {http.MethodPost, "/v1/refunds", world.AgentKey},
		{http.MethodPost, "/v1/refunds", world.ReadKey}, {http.MethodDelete, "/portal/orders/o", ""},
	} {
		r := httptest.NewRequestWithContext(t.Context(), sent[0], sent[1], nil)
		r.Header.Set("Authorization", "Bearer "+sent[2])
		w.ServeHTTP(httptest.NewRecorder(), r)
	}
	if got, want := w.Writes(), []string{"POST /v1/refunds", "DELETE /portal/orders/o"}; !slices.Equal(got, want) {
		t.Errorf("recorded %q, want %q", got, want)
	}
}
