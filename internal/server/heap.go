package server

import "sync"

// heapFloor is counted by the garbage collector and never touched. With only a small live heap, a busy server would
// collect dozens of times a second. Unlike a higher GOGC, this costs at most its own size in garbage, however large the heap is.
var heapFloor = sync.OnceValue(func() []byte { return make([]byte, 64<<20) })
