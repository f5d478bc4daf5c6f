package contract

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/readback/readback/contract/expr"
)

// A contract writes ${address:NAME} for a place that differs between installations. It is filled in before anything is
// compiled, so each rung holds it to the rules of an address that is written out. The values are frozen with the contract,
// so another address is another digest, and nothing that was measured, registered or read before carries over to it.

// Deployment has the operator's addresses by name. It is a command-line flag's value.
type Deployment map[string]string

// ErrNoAddress is the cause when a contract names an address that the deployment lacks.
var ErrNoAddress = errors.New("the operator has not set it")

var (
	addressMark      = regexp.MustCompile(`(?i)\$\{\s*address\b[^{}]*\}?`)
	addressReference = regexp.MustCompile(`^\$\{address:(\w{1,128})\}$`)
	// addressEntry admits nothing that could be a password, a query, a template, or syntax in the text around it.
	addressEntry = regexp.MustCompile(`^(\w{1,128})=([\pL\pN_./:%+~\[\]-]*[\pL\pN_\]])/*$`)
)

// Set adds entries such as shop=https://staging.example/api, separated by commas.
func (d *Deployment) Set(text string) error {
	for entry := range strings.SplitSeq(text, ",") {
		match := addressEntry.FindStringSubmatch(strings.TrimSpace(entry))
		if match == nil {
			return errors.New("write an address as shop=https://shop.example/api: a URL, a host or a folder, with no user, password, query or space")
		}
		if _, repeated := (*d)[match[1]]; repeated {
			return fmt.Errorf("%s is given twice", match[1])
		}
		if *d == nil {
			*d = Deployment{}
		}
		(*d)[match[1]] = match[2]
	}
	return nil
}

func (*Deployment) String() string { return "" }

// Type names the flag's value in help.
func (*Deployment) Type() string { return "name=address" }

// Differs names an address that d has and other lacks, or has otherwise. It is empty if there is none.
func (d Deployment) Differs(other Deployment) string {
	for _, name := range slices.Sorted(maps.Keys(d)) {
		if d[name] != other[name] {
			return name
		}
	}
	return ""
}

const addressesKey = "addresses"

// frozenAddresses gives those of a document in canonical form.
func frozenAddresses(document *element) (frozen Deployment) {
	if i := slices.IndexFunc(document.children, func(e *element) bool { return e.key == addressesKey }); i >= 0 {
		frozen = Deployment{}
		for _, entry := range document.children[i].children {
			frozen[entry.key] = entry.text
		}
	}
	return frozen
}

// Frozen gives the addresses that a stored contract was applied with.
func (s *Stored) Frozen() Deployment { return s.terms().Deployment }

// bind gives a copy of an element with its addresses filled in, and notes those in used. It leaves any other as it is written.
func (d Deployment) bind(e *element, used Deployment) (_ *element, first error) {
	bound := *e
	bound.text = addressMark.ReplaceAllStringFunc(e.text, func(mark string) string {
		switch match := addressReference.FindStringSubmatch(mark); {
		case match == nil:
			first = cmp.Or(first, refuse(e.line, `%q is no address; write one as ${address:NAME}, with letters, digits and "_"`, expr.Shorten(mark, expr.MaxShown)))
		case d[match[1]] == "":
			first = cmp.Or(first, refuse(e.line, "the contract reads %s, and %w; add `--address %s=URL` to serve, worker or check", mark, ErrNoAddress, match[1]))
		default:
			used[match[1]] = d[match[1]]
			return d[match[1]]
		}
		return mark
	})
	bound.children = make([]*element, len(e.children))
	for i, child := range e.children {
		var err error
		bound.children[i], err = d.bind(child, used)
		first = cmp.Or(first, err)
	}
	return &bound, first
}

// withAddresses fills in a document: a new one from the deployment, and a stored one from its own record. It sets c.Deployment.
func (c *Contract) withAddresses(document *element, d Deployment) (*element, error) {
	if !c.admitting {
		if d = frozenAddresses(document); d == nil {
			return document, nil
		}
	}
	used := Deployment{}
	bound, err := d.bind(document, used)
	if len(used) > 0 {
		c.Deployment = used
	}
	return bound, err
}
