package engine

import (
	"context"
	"io"
)

// Install is [Library] for a package of the test's choice.
func Install(ctx context.Context, name, integrity string, size int64, path string, progress io.Writer) error {
	return build{name: name, integrity: integrity, size: size}.install(ctx, path, progress)
}

// CheckPlatform returns why the library cannot be fetched for a platform.
func CheckPlatform(platform string) error { return checkPlatform(platform) }
