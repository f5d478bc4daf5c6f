// Package e2e tests Readback from outside, as agents, reviewers and operators meet it.
package e2e

import (
	"testing"

	"github.com/readback/readback/internal/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }
