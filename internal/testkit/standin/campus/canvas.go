package campus

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// Canvas serves the lists of the Canvas REST API that a student may read.
func (c *Campus) Canvas() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /api/v1/courses", c.listCourses)
	mux.HandleFunc("GET /api/v1/courses/{id}/assignments", c.inCourse(assignments))
	mux.HandleFunc("GET /api/v1/courses/{id}/discussion_topics", c.inCourse(topics))
	mux.HandleFunc("GET /api/v1/courses/{id}/students/submissions", c.inCourse(submissions))
	return c.serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case c.state.CanvasTokenExpired || r.Header.Get("Authorization") != "Bearer "+CanvasToken:
			w.Header().Set("WWW-Authenticate", `Bearer realm="canvas-lms"`)
			canvasError(w, http.StatusUnauthorized, "Invalid access token.")
		case c.state.CanvasThrottled:
			http.Error(w, "403 Forbidden (Rate Limit Exceeded)", http.StatusForbidden)
		default:
			w.Header().Set("X-Request-Cost", "0.0412")
			w.Header().Set("X-Rate-Limit-Remaining", "699.5")
			mux.ServeHTTP(w, r)
		}
	}))
}

func canvasError(w http.ResponseWriter, status int, message string) {
	writeJSON(w, status, "", object{"errors": []object{{"message": message}}})
}

func (c *Campus) listCourses(w http.ResponseWriter, r *http.Request) {
	var rows []object
	for _, course := range c.state.Courses {
		switch {
		case course.Concluded && r.FormValue("enrollment_state") == "active":
		case course.Restricted:
			rows = append(rows, object{"id": course.ID, "access_restricted_by_date": true})
		default:
			rows = append(rows, object{"id": course.ID, "name": course.Name, "workflow_state": "available", "end_at": nil})
		}
	}
	canvasPage(w, r, rows)
}

func (c *Campus) inCourse(list func(Course, *http.Request) []object) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		i := slices.IndexFunc(c.state.Courses, func(course Course) bool { return strconv.FormatInt(course.ID, 10) == r.PathValue("id") })
		if i < 0 {
			canvasError(w, http.StatusNotFound, "The specified resource does not exist.")
		} else if course := c.state.Courses[i]; course.Forbidden || course.Restricted || course.Concluded {
			canvasError(w, http.StatusUnauthorized, "user not authorized to perform that action")
		} else {
			canvasPage(w, r, list(course, r))
		}
	}
}

func assignments(course Course, _ *http.Request) (rows []object) {
	for _, a := range course.Assignments {
		rows = append(rows, object{
			"id": a.ID, "course_id": course.ID, "name": a.Name, "points_possible": a.Points,
			"due_at": stamp(a.Due), "lock_at": nil, "unlock_at": nil,
		})
	}
	return rows
}

// topics leaves announcements out unless they are asked for.
func topics(course Course, r *http.Request) (rows []object) {
	if r.FormValue("only_announcements") != "true" {
		return nil
	}
	for _, a := range course.Announcements {
		rows = append(rows, object{"id": a.ID, "title": a.Title, "message": a.Message, "delayed_post_at": nil})
	}
	return rows
}

func submissions(course Course, _ *http.Request) (rows []object) {
	for _, a := range course.Assignments {
		row := object{"id": a.ID + 1_000_000, "assignment_id": a.ID, "submitted_at": stamp(a.Submitted), "attempt": nil, "workflow_state": "unsubmitted"}
		if !a.Submitted.IsZero() {
			row["attempt"], row["workflow_state"] = 1, "submitted"
		}
		rows = append(rows, row)
	}
	return rows
}

// canvasPage names no last page, which Canvas may leave out. It guards every
// page with while(1);, where Canvas does so only for some clients.
func canvasPage(w http.ResponseWriter, r *http.Request, rows []object) {
	page := bookmarked(strings.TrimPrefix(r.FormValue("page"), "bookmark:"))
	rows, more := pageOf(rows, page)
	link := func(rel string, page int) string {
		return fmt.Sprintf("<%s>; rel=%q", linkTo(r, "page", "bookmark:"+bookmark(page)), rel)
	}
	links := []string{link("current", page)}
	if more {
		links = append(links, link("next", page+1))
	}
	w.Header().Set("Link", strings.Join(append(links, link("first", 0)), ","))
	writeJSON(w, http.StatusOK, "while(1);", append([]object{}, rows...))
}
