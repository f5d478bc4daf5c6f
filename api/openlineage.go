package api

import (
	"net/http"

	"github.com/gin-gonic/gin"

	"github.com/readback/readback"
	incoming "github.com/readback/readback/ingest/openlineage"
	"github.com/readback/readback/internal/service"
	"github.com/readback/readback/internal/service/authority"
)

// serveLineage is outside huma, whose bodies are neither packed nor this large.
func (s *Server) serveLineage(batch bool) gin.HandlerFunc {
	accept := func(c *gin.Context) (outcome service.LineageOutcome, err error) {
		by := c.Request.Context().Value(tokenKey{}).(readback.Token)
		if err := authority.Require(by, authority.SendLineage); err != nil {
			return outcome, err // before the body is read
		}
		events, err := incoming.ReadEvents(c.Writer, c.Request, batch)
		if err != nil {
			return outcome, err
		}
		if outcome, err = s.AcceptLineage(c.Request.Context(), by, events); err == nil && !batch {
			err = outcome.FirstFailure()
		}
		return outcome, err
	}
	return func(c *gin.Context) {
		if outcome, err := accept(c); err != nil {
			s.refuse(c, err)
		} else {
			c.JSON(http.StatusOK, outcome)
		}
	}
}
