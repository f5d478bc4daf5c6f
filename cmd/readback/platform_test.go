package main

import (
	"errors"
	"testing"

	"github.com/readback/readback/internal/system"
)

func TestOnWindowsAServerCommandSaysThatItCannotWork(t *testing.T) {
	lines := [][]string{{"hook", "claude"}, {"hook", "serve"}, {"backup", "file"}, {"restore", "file"}, {"demo"}, {"serve"}, {"worker"}, {"nats-config"}, {"ci"}}
	for _, line := range lines {
		root := rootCommand()
		refuseServerCommands(root)
		root.SetArgs(line)
		if err := root.ExecuteContext(t.Context()); !errors.Is(err, system.ErrWindows) {
			t.Errorf("%s gave %v", line, err)
		}
	}
}
