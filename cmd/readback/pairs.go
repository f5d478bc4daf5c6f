package main

import (
	"fmt"
	"strings"
)

// pairs is a flag that is given once for each NAME=VALUE. Unlike pflag's own maps, it leaves commas and quotes in a value alone.
type pairs map[string]string

func (p *pairs) String() string { return "" }
func (p *pairs) Type() string   { return "name=value" }

func (p *pairs) Set(text string) error {
	name, value, ok := strings.Cut(text, "=")
	if !ok || name == "" {
		return fmt.Errorf("write it as name=value")
	}
	if _, repeated := (*p)[name]; repeated {
		return fmt.Errorf("%s is given twice", name)
	}
	if *p == nil {
		*p = pairs{}
	}
	(*p)[name] = value
	return nil
}
