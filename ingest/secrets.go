package ingest

import (
	"regexp"
	"strings"
)

// queryStart matches where a query or fragment begins: after a path or an origin, or at ?name=.
const queryStart = `(?:(/[^\s?#"]*)[?#]|\?[^\s=]*=)`

var (
	queryToEnd     = regexp.MustCompile(queryStart + `(?s:.*)`)
	queryToWordEnd = regexp.MustCompile(queryStart + `[^\s"]*`)
	userinfo       = regexp.MustCompile(`//[^/\s"]*@`)
)

// BareURL drops a URL's query, fragment and userinfo. It does not parse, as a malformed URL has secrets too.
func BareURL(url string) string {
	if i := strings.IndexAny(url, "?#"); i >= 0 {
		url = url[:i]
	}
	return withoutUserinfo(url)
}

// WithoutURLSecrets does the same in a name such as "GET /find?q=two words". The name
// ends where the query begins, since a query that was not escaped may hold spaces.
func WithoutURLSecrets(name string) string { return withoutQueries(name, queryToEnd) }

// ProseWithoutURLSecrets does the same for each URL in a longer text.
func ProseWithoutURLSecrets(text string) string { return withoutQueries(text, queryToWordEnd) }

func withoutQueries(text string, query *regexp.Regexp) string {
	if strings.Contains(text, "?") || strings.Contains(text, "#") {
		text = query.ReplaceAllString(text, "$1")
	}
	return withoutUserinfo(text)
}

func withoutUserinfo(text string) string {
	if !strings.Contains(text, "@") {
		return text
	}
	return userinfo.ReplaceAllLiteralString(text, "//")
}

var (
	// A JDBC address has its settings, passwords among them, after a semicolon.
	jdbcSettings = regexp.MustCompile(`;[^;=/]*=(?s:.*)`)
	// Oracle's has user/password@ before the host, with no slashes in front.
	oracleLogin = regexp.MustCompile(`(?i)(oracle:\w+:)[^@]*@`)
	// In Azure's addresses, what stands before the @ is the container.
	azureContainer = regexp.MustCompile(`^(abfss?|wasbs?)://[\w$-]+@[\w.-]+/?$`)
)

// WithoutLogin drops the credentials that producers leave in the namespace and name of a dataset or a job.
// Spans and OpenLineage events must agree on it, or their graphs would not join.
func WithoutLogin(namespace, name string) (cleanNamespace, cleanName string) {
	namespace = jdbcSettings.ReplaceAllString(oracleLogin.ReplaceAllString(namespace, "$1@"), "")
	if !azureContainer.MatchString(namespace) {
		namespace = BareURL(namespace)
	}
	return namespace, WithoutURLSecrets(name)
}
