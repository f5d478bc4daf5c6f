package api

import "testing"

func TestNoAttachmentIsServedAsSomethingThatRuns(t *testing.T) {
	for stated, want := range map[string]string{
		"image/jpeg":            "image/jpeg",
		"text/html":             "text/plain; charset=utf-8",
		"image/svg+xml":         "application/octet-stream",
		"application/xhtml+xml": "application/octet-stream",
	} {
		if got := inertType(stated); got != want {
			t.Errorf("%s is served as %s, want %s", stated, got, want)
		}
	}
}
