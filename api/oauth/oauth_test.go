package oauth

import (
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"unicode"

	"pgregory.net/rapid"
)

func TestOnlyPublicAddressesAreFetchedFrom(t *testing.T) {
	for want, addresses := range map[bool]string{
		true:  "203.0.113.7 2001:db8::7",
		false: "127.0.0.1 ::1 0.0.0.0 :: 10.1.2.3 ::ffff:10.1.2.3 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 fd00::1 fe80::1 64:ff9b::a01:203 2002:a01:203:: 224.0.0.1",
	} {
		for address := range strings.FieldsSeq(addresses) {
			if mayFetchFrom(netip.MustParseAddr(address), false) != want {
				t.Errorf("%s: want %t", address, want)
			}
		}
	}
}

func TestAPublicServerReadsNoDocumentFromLoopback(t *testing.T) {
	var called atomic.Bool
	neighbour := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { called.Store(true) }))
	defer neighbour.Close()
	if _, err := fetchDocument(t.Context(), neighbour.URL, false); err == nil || called.Load() {
		t.Errorf("it was called: %t, with the error %v", called.Load(), err)
	}
	if _, _ = fetchDocument(t.Context(), neighbour.URL, true); !called.Load() {
		t.Error("a server on loopback did not call it either")
	}
}

func TestThePublicURLIsTheIssuer(t *testing.T) {
	request := httptest.NewRequest(http.MethodGet, "http://localhost:8420/", nil)
	for public, offered := range map[string]bool{"https://readback.example": true, "http://readback.example": false} {
		s, w := New(nil, public, "http://127.0.0.1:8420"), httptest.NewRecorder()
		if err := s.describeResource(w, request); (err == nil) != offered || offered && !strings.Contains(w.Body.String(), `"`+public+`/mcp"`) {
			t.Errorf("%s gave %v, %s", public, err, w.Body)
		}
	}
}

func TestAnIDGivesBackWhatWasRegistered(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		redirect := "https://a.example/" + rapid.StringMatching(`[a-z/?&=]{0,40}`).Draw(t, "path")
		c, err := newClient(rapid.String().Draw(t, "name"), []string{"app://" + rapid.String().Draw(t, "other"), redirect})
		if err != nil {
			t.Fatal(err)
		}
		back, err := registered(c.id())
		if err != nil || back.Name != strings.TrimSpace(c.Name) || !slices.Equal(back.Redirects, []string{redirect}) {
			t.Fatalf("%+v came back as %+v: %v", c, back, err)
		}
		if strings.ContainsFunc(back.Name, func(r rune) bool { return !unicode.IsGraphic(r) }) || back.returnsTo(redirect) == nil || back.returnsTo(redirect+"x") != nil {
			t.Fatalf("%+v", back)
		}
	})
}
