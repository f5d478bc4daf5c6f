//go:build unix && !(linux && amd64)

package engine

// checkWrites can do nothing here, so on this platform only the [Floor] keeps a write from failing unnoticed.
func checkWrites(string, uintptr) error { return nil }
