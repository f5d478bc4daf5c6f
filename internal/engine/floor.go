package engine

import (
	"time"

	"github.com/readback/readback/internal/system"
)

// Floor is how many bytes the engine leaves free on its disk, because it does not notice a write that fails.
// It refuses an insert, and starts no merge, that would go below. Queries go on.
const Floor = 256 << 20

const floorPoll = 20 * time.Millisecond

// warnBelowFloor explains the refusals to come, which say only that there is not enough space.
func warnBelowFloor(cfg Config) {
	if free, err := system.FreeSpace(cfg.Dir); err == nil && free <= Floor {
		cfg.Log.Warn("ClickHouse stores nothing until its disk has more room", "folder", cfg.Dir, "free_mib", free>>20, "floor_mib", Floor>>20)
	}
}

// awaitFall returns when something else has used up half of the floor. A merge that began with room to spare may
// still be writing then, so the engine must end. Its successor starts below the floor, writes no part, and is left alone.
func awaitFall(dir string) {
	for mayBeWriting := false; ; time.Sleep(floorPoll) {
		switch free, err := system.FreeSpace(dir); {
		case err != nil:
		case free >= Floor*3/4:
			mayBeWriting = true
		case free < Floor/2 && mayBeWriting:
			return
		}
	}
}
