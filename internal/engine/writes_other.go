//go:build !linux || !amd64

package engine

// checkWrites can do nothing here, so on this platform a disk that fills up can damage the engine's tables.
func checkWrites(string, uintptr) error { return nil }
