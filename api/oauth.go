package api

import (
	"strings"

	"github.com/gin-gonic/gin"

	"github.com/readback/readback/internal/service/activity"
)

// serveOAuth adds the endpoints by which an assistant gets a token for MCP.
func (s *Server) serveOAuth(engine *gin.Engine) {
	for route, handle := range s.OAuth.Routes() {
		method, path, _ := strings.Cut(route, " ")
		engine.Handle(method, path, func(c *gin.Context) {
			if err := handle(c.Writer, c.Request); err != nil {
				activity.CallOf(c.Request.Context()).Refuse(s.OAuth.Refuse(c.Writer, err))
			}
		})
	}
}

// requireOwnOrigin keeps other sites' pages from MCP, whatever token they have.
func (s *Server) requireOwnOrigin(c *gin.Context) {
	if err := s.OAuth.CheckOrigin(c.Request); err != nil {
		s.refuse(c, err)
	}
}
