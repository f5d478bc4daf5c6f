package server

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"strings"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/datadir"
)

// ensureAdmin leaves a live admin token in the data folder. Whoever can read the
// folder has the signing key, so a new token there gives away nothing more.
func (s *Server) ensureAdmin() error {
	saved, err := os.ReadFile(s.Dir.Path(datadir.AdminToken))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	s.AdminToken = strings.TrimSpace(string(saved))
	if _, err = s.Service.Ledger.Authenticate(s.ctx, s.AdminToken); !hasStatus(err, http.StatusUnauthorized) {
		return err
	}
	for n, name := 2, "admin"; ; n, name = n+1, fmt.Sprintf("admin-%d", n) {
		if _, s.AdminToken, err = s.Service.Ledger.CreateToken(s.ctx, name, readback.RoleAdmin); !hasStatus(err, http.StatusConflict) {
			break
		}
	}
	if err != nil {
		return err
	}
	return s.Dir.Write(datadir.AdminToken, []byte(s.AdminToken+"\n"))
}

func hasStatus(err error, status int) bool {
	problem, ok := errors.AsType[*readback.Problem](err)
	return ok && problem.Status == status
}
