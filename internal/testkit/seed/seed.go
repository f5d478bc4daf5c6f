// Package seed makes property tests repeatable. Import it for its effect:
//
//	import _ "github.com/readback/readback/internal/testkit/seed"
//
// RAPID_SEED or -rapid.seed picks another seed; 0 picks a random one.
package seed

import (
	"flag"
	"os"

	_ "pgregory.net/rapid" // registers the flag
)

func init() {
	if os.Getenv("RAPID_SEED") != "" {
		return
	}
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
}
