package main

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/demo/world"
	"github.com/readback/readback/internal/testkit/servertest"
	"github.com/readback/readback/promotion"
	"github.com/readback/readback/receipts"
)

func TestVerifyTakesRegistrationsAndDecisions(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t)
	s.Apply(t, world.RefundContract(s.URL, 0, 0))
	_, registerErr := client.Post[readback.Standing](t.Context(), s.Admin, "/v1/registrations", []byte(`{"contract":"refund","versions":{"model":"m1"},"budget":0.01}`))
	families, listErr := client.Get[rpc.FamilyList](t.Context(), s.Admin, "/v1/families")
	if err := errors.Join(registerErr, listErr); err != nil {
		t.Fatal(err)
	}
	history, historyErr := client.Get[rpc.History](t.Context(), s.Admin, "/v1/families/"+families.Families[0].Name+"/registrations/1")
	private, _ := receipts.NewKey()
	other, err := receipts.LoadSigner(private)
	if err := errors.Join(historyErr, err); err != nil {
		t.Fatal(err)
	}
	hold, _, err := other.SignDecision(receipts.Decision{Terms: promotion.DefaultTerms(0.01)})
	otherKey := filepath.Join(t.TempDir(), "key.pem")
	if err := errors.Join(err, os.WriteFile(otherKey, other.PublicKeyPEM(), 0o600)); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		flags      verifyFlags
		bundle     []byte
		out, cause string
	}{
		{verifyFlags{server: target{url: s.URL, token: s.AdminToken}}, history.Bundle, "model=m1", ""},
		{verifyFlags{key: otherKey}, history.Bundle, "", "not by this key"},
		{verifyFlags{key: otherKey}, hold, "HOLD  The signature holds", exitUnknown.Error()},
		{verifyFlags{key: otherKey, subject: otherKey}, hold, "", "attests no claim"},
		{verifyFlags{key: otherKey, checkpoint: otherKey}, hold, "", "not a pack"},
	} {
		var out strings.Builder
		c.flags.out.Writer = &out
		err := c.flags.verify(t.Context(), c.bundle)
		if (err == nil) != (c.cause == "") || err != nil && !strings.Contains(err.Error(), c.cause) || !strings.Contains(out.String(), c.out) {
			t.Errorf("got %v and %q, want %q and %q", err, &out, c.cause, c.out)
		}
	}
}
