package snapshot

import (
	"context"
	"errors"
	"io"
)

// On Windows [Open] refuses, so nothing is walked or stored.

const workingFolder, noFollow = 0, 0

func identityOf(string) (identity, error) { return identity{}, errors.ErrUnsupported }

func (*walk) visit(context.Context, int, string, string, filter) error { return errors.ErrUnsupported }

func (*walk) store(*file, io.Writer, []byte) error { return errors.ErrUnsupported }
