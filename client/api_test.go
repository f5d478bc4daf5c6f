package client_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/client"
)

func TestAWaitOutlastsARestartAndNotARefusal(t *testing.T) {
	t.Parallel()
	for status, outlasted := range map[int]bool{http.StatusServiceUnavailable: true, http.StatusTooManyRequests: true, http.StatusUnauthorized: false} {
		var calls atomic.Int32
		site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			switch calls.Add(1) {
			case 1:
				_, _ = io.WriteString(w, `{"state":"verifying"}`)
			case 2:
				w.WriteHeader(status)
			default:
				_, _ = io.WriteString(w, `{"state":"finished","verdict":"REFUTED"}`)
			}
		}))
		t.Cleanup(site.Close)
		run, err := client.API{URL: site.URL}.Claim(t.Context(), readback.ClaimRequest{}, time.Minute)
		if (err == nil) != outlasted || (run.Verdict != nil) != outlasted {
			t.Errorf("after a %d, got %+v, %v", status, run, err)
		}
	}
}

func TestACallWaitsForItsTokensShare(t *testing.T) {
	t.Parallel()
	for status, wantCalls := range map[int]int32{http.StatusTooManyRequests: 2, http.StatusServiceUnavailable: 1, http.StatusConflict: 1} {
		var calls atomic.Int32
		site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			if calls.Add(1) == 1 {
				w.WriteHeader(status)
			}
			_, _ = io.WriteString(w, `{}`)
		}))
		t.Cleanup(site.Close)
		_, err := client.API{URL: site.URL}.Claim(t.Context(), readback.ClaimRequest{}, 0)
		if calls.Load() != wantCalls || (err == nil) != (wantCalls > 1) {
			t.Errorf("a %d led to %d calls, and %v", status, calls.Load(), err)
		}
	}
}

func TestAnAgentOverHTTPSendsAgainUntilItIsAnsweredOrRefused(t *testing.T) {
	t.Parallel()
	for status, wantCalls := range map[int]int32{http.StatusServiceUnavailable: 3, http.StatusTooManyRequests: 3, http.StatusBadGateway: 3, http.StatusConflict: 1} {
		var calls atomic.Int32
		site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			if calls.Add(1) < 3 {
				w.WriteHeader(status)
			}
			_, _ = io.WriteString(w, `{}`)
		}))
		t.Cleanup(site.Close)
		_, err := client.OverHTTP(client.API{URL: site.URL}).Claim(patient(t), client.Opening{}, readback.StatusDone, nil)
		if calls.Load() != wantCalls || (err == nil) != (wantCalls > 1) {
			t.Errorf("a %d led to %d calls, and %v", status, calls.Load(), err)
		}
	}
}
