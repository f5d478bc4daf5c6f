package engine

import "errors"

// serve is never reached, as there is no library for Windows.
func serve(string) error { return errors.ErrUnsupported }
