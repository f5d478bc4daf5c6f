package main

import (
	"strings"
	"testing"
)

func TestACallThatAPlatformLacksIsFound(t *testing.T) {
	if err := check("./testdata/unixonly", "", "darwin_arm64"); err != nil {
		t.Error(err)
	}
	if err := check("./testdata/unixonly", "", "windows_amd64"); err == nil || !strings.Contains(err.Error(), "undefined: syscall.Getpgrp") {
		t.Errorf("got %v", err)
	}
}
