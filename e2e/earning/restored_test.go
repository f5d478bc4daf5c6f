package earning

import (
	"bytes"
	"errors"
	"net/http"
	"path/filepath"
	"testing"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/backup"
	"github.com/readback/readback/internal/server"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/testkit/servertest"
	"github.com/readback/readback/promotion"
)

// restoreOf starts a server on a backup.
func restoreOf(t *testing.T, file *bytes.Buffer) *servertest.Server {
	return servertest.Start(t, func(c *server.Config) {
		c.Data = filepath.Join(c.Data, "restored")
		r, err := backup.Open(file)
		must.OK(t, err)
		_, err = server.Restore(t.Context(), *c, backup.Target{}, r)
		must.OK(t, err)
	})
}

func TestARestoreBringsBackNoPromotionAndNoToken(t *testing.T) {
	var config server.Config
	old := servertest.Start(t, func(c *server.Config) { config = *c })
	bot, leaked := old.Token(t, "bot", readback.RoleAgent), old.Token(t, "leaked", readback.RoleAgent)
	jobs := servertest.NewJobs(t, old.Admin, bot, "jobs")
	failing, sound := readback.Versions{"model": "failing"}, readback.Versions{"model": "sound"}
	jobs.Promote(failing)
	jobs.Promote(sound)
	var file bytes.Buffer
	must.OK(t, server.Backup(t.Context(), config, &file))
	jobs.Work(failing, 40, servertest.Wrong)
	jobs.Want(failing, readback.Demote)
	_, err := old.Admin.Bytes(t.Context(), http.MethodDelete, "/v1/tokens/leaked", nil)
	must.OK(t, err)
	old.Close()

	s := restoreOf(t, &file)
	works := func(by client.API) bool {
		t.Helper()
		_, err := client.API{URL: s.URL, Token: by.Token}.Bytes(t.Context(), http.MethodGet, "/v1/contracts", nil)
		if p, refused := errors.AsType[*readback.Problem](err); refused && p.Status == http.StatusUnauthorized {
			return false
		}
		must.OK(t, err)
		return true
	}
	s.Restart(t) // which confirms nothing
	jobs.Admin = s.Admin
	for _, versions := range []readback.Versions{failing, sound} {
		if m := jobs.Want(versions, readback.Hold).Missing; len(m) != 1 || m[0].Kind != promotion.NeedConfirmation || m[0].Command != "readback confirm" {
			t.Errorf("%v is missing %+v", versions, m)
		}
	}
	if works(bot) || works(leaked) || works(old.Admin) {
		t.Error("a token works before it is confirmed")
	}

	_, err = client.Post[rpc.Confirmed](t.Context(), s.Admin, "/v1/confirmations", rpc.Confirmation{Revoke: []string{"leaked"}, Retire: []string{"jobs/1"}})
	must.OK(t, err)
	jobs.Want(sound, readback.Promote)
	if got := jobs.Want(failing, readback.Hold); got.Retired != readback.RetiredRestored {
		t.Errorf("the registration that had failed stands at %+v", got)
	}
	if !works(bot) || works(leaked) {
		t.Errorf("after the confirmation, bot works: %t, and leaked: %t", works(bot), works(leaked))
	}
	shop{Server: s}.audit(t)
}
