package reading

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"strings"

	"github.com/readback/readback/contract"
)

var defaultPorts = map[string]string{"http": "80", "https": "443"}

// Origin spells a URL's scheme, host and port in one way.
func Origin(u *url.URL) string {
	return u.Scheme + "://" + net.JoinHostPort(strings.ToLower(u.Hostname()), cmp.Or(u.Port(), defaultPorts[u.Scheme]))
}

// Rates maps an Origin to the most requests a second. It is a command-line flag's value.
type Rates map[string]float64

// Set adds entries such as https://api.example=10/s, separated by commas.
func (r *Rates) Set(text string) error {
	for entry := range strings.SplitSeq(text, ",") {
		address, written, _ := strings.Cut(entry, "=")
		u, err := url.Parse(strings.TrimSpace(address))
		if err != nil || u.Host == "" || strings.Trim(u.Path, "/") != "" {
			return fmt.Errorf("%q is not an origin; write an entry as https://api.example=10/s", address)
		}
		perSecond, err := contract.ParseRate(strings.TrimSpace(written))
		if err != nil {
			return err
		}
		if *r == nil {
			*r = Rates{}
		}
		(*r)[Origin(u)] = perSecond
	}
	return nil
}

func (r *Rates) String() string {
	if len(*r) == 0 {
		return ""
	}
	return fmt.Sprint(map[string]float64(*r))
}

// Type names the value in help texts.
func (*Rates) Type() string { return "origin=rate" }
