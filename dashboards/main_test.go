package dashboards_test

import (
	"testing"

	"github.com/readback/readback/internal/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }
