package doctor

import (
	"net/http/httptest"
	"testing"

	"github.com/readback/readback/client"
)

func TestLoginsAreSkippedWithoutAnAnswer(t *testing.T) {
	gone := httptest.NewServer(nil)
	gone.Close()
	in := Installation{Server: &client.API{URL: gone.URL}}
	if stores, logins := in.stores(t.Context()), in.logins(t.Context()); stores.State != Broken || logins.State != Skipped {
		t.Errorf("stores: %+v; logins: %+v", stores, logins)
	}
}
