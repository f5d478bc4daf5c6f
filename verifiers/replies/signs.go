package replies

import (
	"errors"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/contract/expr"
	"github.com/readback/readback/contract/paging"
)

// Signs is what a reply that a page fetched for itself says about its own worth.
type Signs struct {
	// Failure is set if it reports one.
	Failure readback.Reason
	// List is the path of its rows, and More that of a field which announces further ones.
	List, More string
	Rows       int
}

// SignsIn reads a reply for which no contract gives items or paging.
func SignsIn(body expr.Value) Signs {
	s := Signs{List: listIn(body, "body"), More: markerIn(body, "body", false), Rows: rowsIn(body)}
	err := checkNoFailure(body)
	if failureFlag(body) != "" {
		err = reported(body.JSON(), "that the request failed")
	}
	if cause, ok := errors.AsType[*contract.Unresolved](err); ok {
		s.Failure = cause.Reason
	}
	return s
}

// listIn gives the path of the list that rowsIn counts.
func listIn(v expr.Value, path string) (found string) {
	if isList(v) {
		return path
	}
	most := -1
	for _, name := range v.Names() {
		member, _ := v.Field(name)
		if paging.RoleOf(name) == paging.Rows && isList(member) {
			return path + "." + name
		}
		if inner := listIn(member, path+"."+name); inner != "" && rowsIn(member) > most {
			found, most = inner, rowsIn(member)
		}
	}
	return found
}
