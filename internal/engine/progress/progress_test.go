package progress

import (
	"os"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"
)

type screen chan string

func (s screen) Write(p []byte) (int, error) {
	s <- string(p)
	return len(p), nil
}

func TestALineIsRedrawnAndThenErased(t *testing.T) {
	t.Parallel()
	shown, clock := make(screen, 1), clockwork.NewFakeClock()
	line := start(shown, clock, "runs")
	for _, step := range []struct {
		show func()
		want string
	}{
		{func() {}, "runs, 0s"},
		{func() { line.Show(7, 0) }, "7 runs, 1s"},
		{func() { line.Show(35, 100) }, "[###       ] 35 of 100 runs, 1s"},
		{func() { line.Show(120, 100) }, "[##########] 120 of 100 runs, 2s"},
	} {
		step.show()
		clock.Advance(redrawEvery)
		if got := <-shown; got != eraseLine+step.want {
			t.Errorf("got %q, want %q", got, step.want)
		}
	}
	line.End()
	line.End()
	if got := <-shown; got != eraseLine {
		t.Errorf("it ended with %q", got)
	}
}

func TestAQuickCommandShowsNothing(t *testing.T) {
	t.Parallel()
	shown, clock := make(screen, 1), clockwork.NewFakeClock()
	line := start(shown, clock, "runs")
	line.Show(1, 2)
	clock.Advance(redrawEvery - time.Millisecond)
	if line.End(); len(shown) > 0 {
		t.Errorf("it showed %q", <-shown)
	}
}

func TestAPipeGetsNoLine(t *testing.T) {
	t.Parallel()
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	defer w.Close()
	line := OnTerminal(w, "runs")
	line.Show(1, 2)
	if line.End(); line != nil {
		t.Error("a pipe was taken for a terminal")
	}
}
