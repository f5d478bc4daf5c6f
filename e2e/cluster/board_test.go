package cluster

import (
	"testing"

	"github.com/readback/readback"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/testkit/pagetest"
	"github.com/readback/readback/internal/testkit/servertest"
)

// The work goes to the writer, and the browser to the other server.
func (s *site) theBoardShowsTheWorstFirst(t *testing.T) {
	writer, follower := s.roles(t)
	agent := client.API{URL: writer.admin.URL, Token: s.token(t, "boarder", readback.RoleAgent), HTTP: s.https}
	jobs := servertest.NewJobs(t, writer.admin, agent, "boarded")
	failing, sound := readback.Versions{"model": "failing"}, readback.Versions{"model": "sound"}
	jobs.Promote(failing)
	jobs.Promote(sound)
	page := pagetest.Open(t, follower.admin, "/")
	page.Must(page.Locator("#alone").GetByText("boarded").WaitFor())

	jobs.Work(failing, 40, servertest.Wrong)
	page.Click(page.Locator("#demoted").GetByText("boarded"))
	page.Sees("40 refuted", "to DEMOTE", "model=failing is shown to be worse than model=sound")
	page.Click(page.Link("The newest decision"))
	page.Sees("It is by the key that was in force", "is proved against a signed checkpoint")
}
