// Package examples holds working contracts. The demo and the tests run these very files.
package examples

import _ "embed"

// Refund is refund.yaml.
//
//go:embed refund.yaml
var Refund string

// Portal is portal.yaml.
//
//go:embed portal.yaml
var Portal string
