package command

import (
	"errors"
	"os"
)

// Neither is reached: a command runs on a snapshot, and Windows takes none.

func stampOf(string) (stamp, error) { return stamp{}, errors.ErrUnsupported }

func lock(string, bool) (*os.File, error) { return nil, errors.ErrUnsupported }
