package main

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/readback/readback/internal/chromium"
	"github.com/readback/readback/internal/secrets"
	"github.com/readback/readback/internal/secrets/login"
	"github.com/readback/readback/internal/testkit/must"
)

// startDisplay runs an X server until the test ends, and gives its DISPLAY.
func startDisplay(t *testing.T) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "Xvfb", "-displayfd", "1", "-nolisten", "tcp")
	if cmd.Err != nil {
		t.Skip("a window needs Xvfb:", cmd.Err)
	}
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	out, err := cmd.StdoutPipe()
	must.OK(t, err)
	must.OK(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	number, err := bufio.NewReader(out).ReadString('\n')
	must.OK(t, err)
	return ":" + strings.TrimSpace(number)
}

// The pages play the person: they post a password, then a code.
func TestSigningInThroughAWindow(t *testing.T) {
	must.BeLong(t)
	t.Parallel()
	if _, err := chromium.Find(""); err != nil && os.Getenv("CI") != "true" {
		t.Skip(err)
	}
	var agent atomic.Pointer[string]
	site := http.NewServeMux()
	for pattern, next := range map[string]string{"GET /{$}": "/password", "POST /password": "/code"} {
		site.HandleFunc(pattern, func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w, `<html><form method=post action=%s></form><script>document.forms[0].submit()</script>`, next)
		})
	}
	site.HandleFunc("POST /code", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Set-Cookie", "sid=secret; Path=/; HttpOnly")
		fmt.Fprint(w, `<html><script>localStorage.token = "kept"; fetch("/home")</script>`)
	})
	site.HandleFunc("GET /home", func(_ http.ResponseWriter, r *http.Request) { agent.Store(new(r.UserAgent())) })
	portal := httptest.NewServer(site)
	t.Cleanup(portal.Close)

	data := t.TempDir()
	cmd := exec.CommandContext(t.Context(), "readback", "login", "portal", portal.URL, "--data", data)
	cmd.Env = append(os.Environ(), "DISPLAY="+startDisplay(t), "WAYLAND_DISPLAY=", "READBACK_URL=")
	cmd.Stderr = t.Output()
	keyboard, err := cmd.StdinPipe()
	must.OK(t, err)
	must.OK(t, cmd.Start())
	must.Eventually(t, "the person is signed in", func() bool { return agent.Load() != nil })
	_, err = io.WriteString(keyboard, "\n")
	must.OK(t, err)
	must.OK(t, cmd.Wait())

	if strings.Contains(*agent.Load(), "Headless") {
		t.Error("there was no window")
	}
	saved, err := login.Load(t.Context(), secrets.Files(data), "portal")
	must.OK(t, err)
	if s := saved.State; len(s.Cookies) != 1 || s.Cookies[0].Value != "secret" || !s.Cookies[0].HTTPOnly ||
		len(s.Origins) != 1 || !slices.Equal(s.Origins[0].LocalStorage, []login.Item{{Name: "token", Value: "kept"}}) {
		t.Errorf("got %+v", s)
	}
}
