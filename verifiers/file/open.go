package file

import (
	"os"

	"github.com/readback/readback/verifiers/reading"
)

// Open opens a file for another rung, under the rules of this one. It gives neither a file nor an error if there provably is none.
func Open(env *reading.Env, path string) (*os.File, error) {
	return (&reader{roots: env.FileRoots, private: env.Private}).open(path)
}
