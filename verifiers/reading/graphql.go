package reading

import (
	"net/url"
	"regexp"
	"slices"

	"github.com/readback/readback/contract/expr"
)

var (
	mutation = regexp.MustCompile(`(?m)(^|\})[\s,]*mutation\b\s*\w*\s*([({@#]|$)`)
	// queryMember finds the documents in one JSON request, in a batch of them, and in a multipart upload.
	queryMember = regexp.MustCompile(`"query"\s*:\s*("(?:[^"\\]|\\.)*")`)
)

// HoldsMutation reports whether a request's body or query string carries a GraphQL mutation.
func HoldsMutation(sent string) bool {
	form, _ := url.ParseQuery(sent) // what is no form has no query
	documents := append([]string{sent}, form["query"]...)
	for _, member := range queryMember.FindAllStringSubmatch(sent, -1) {
		if text, err := expr.Decode([]byte(member[1])); err == nil {
			documents = append(documents, expr.TextOf(text.Raw))
		}
	}
	return slices.ContainsFunc(documents, IsMutation)
}

// IsMutation reports whether a GraphQL document would change something.
func IsMutation(document string) bool { return mutation.MatchString(document) }
