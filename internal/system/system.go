// Package system holds the calls that Unix and Windows spell differently, and that several packages make.
package system

import (
	"errors"
	"runtime"
)

// ErrWindows ends a sentence about something that only Linux and macOS can do.
var ErrWindows = errors.New("does not work on Windows: run it under WSL 2, or on Linux or macOS")

// Windows is set where Readback is only a client.
const Windows = runtime.GOOS == "windows"
