package readback

import (
	"errors"
	"testing"
)

func TestAWordingKeepsOnlyOurOwnWords(t *testing.T) {
	inner := Problemf(422, "%s is over %d bytes: %.100q", Phrasef("versions.%s", "PRIVATE"), Ours(512), "PRIVATE")
	p := Problemf(422, "%q: %v; %s, not %s; %5.1f%% %v", Ours("parent"), inner, RoleAgent, Role("PRIVATE"), 12.5, errors.New("PRIVATE"))
	if want := `"parent": versions.PRIVATE is over 512 bytes: "PRIVATE"; agent, not PRIVATE;  12.5% PRIVATE`; p.Detail != want {
		t.Errorf("the detail is %q, want %q", p.Detail, want)
	}
	if want := `"parent": versions.… is over 512 bytes: …; agent, not …; …% …`; p.Wording != want {
		t.Errorf("the wording is %q, want %q", p.Wording, want)
	}
}
