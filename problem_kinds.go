package readback

import "net/http"

// Code that is not a transport refuses by kind. This file gives each kind its status.

// Malformedf refuses a request that cannot be understood.
func Malformedf(format string, args ...any) *Problem {
	return Problemf(http.StatusBadRequest, format, args...)
}

// Unauthenticatedf refuses a sender who has not proved who they are.
func Unauthenticatedf(format string, args ...any) *Problem {
	return Problemf(http.StatusUnauthorized, format, args...)
}

// Forbiddenf refuses a sender who lacks permission.
func Forbiddenf(format string, args ...any) *Problem {
	return Problemf(http.StatusForbidden, format, args...)
}

// NotFoundf refuses a request for something that does not exist.
func NotFoundf(format string, args ...any) *Problem {
	return Problemf(http.StatusNotFound, format, args...)
}

// Conflictf refuses a request that clashes with what is on record.
func Conflictf(format string, args ...any) *Problem {
	return Problemf(http.StatusConflict, format, args...)
}

// Gonef refuses a request that needs content which was erased or lost.
func Gonef(format string, args ...any) *Problem {
	return Problemf(http.StatusGone, format, args...)
}

// TooLargef refuses a request that would pass a limit on size.
func TooLargef(format string, args ...any) *Problem {
	return Problemf(http.StatusRequestEntityTooLarge, format, args...)
}

// Invalidf refuses a request that is understood and breaks a rule.
func Invalidf(format string, args ...any) *Problem {
	return Problemf(http.StatusUnprocessableEntity, format, args...)
}

// Blockedf refuses a request because a source that it needs could not be read.
func Blockedf(format string, args ...any) *Problem {
	return Problemf(http.StatusFailedDependency, format, args...)
}

// Unavailablef refuses a request that may succeed if it is sent again shortly.
func Unavailablef(format string, args ...any) *Problem {
	return Problemf(http.StatusServiceUnavailable, format, args...)
}
