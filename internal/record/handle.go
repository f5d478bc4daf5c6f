package record

import (
	"github.com/google/uuid"

	"github.com/readback/readback"
)

// Handle is 16 bytes by which runs can be found. Handles of different kinds
// share one space, so whoever looks one up checks the records that come back.
type Handle = uuid.UUID

// HandleOf gives the handle of a run id or a trace id, and the zero handle for other text.
func HandleOf[T ~string](id T) Handle {
	// Openers choose their trace ids, so one must never stand for a run id with the same digits.
	if len(id) == traceIDLength {
		return uuid.NewSHA1(traceSpace, []byte(id))
	}
	h, err := uuid.Parse(string(id))
	if err != nil {
		return Handle{}
	}
	return h
}

// Handles lists what the run is known by. No revision may add one, as the writer's saved filters would lack it.
func (r *Record) Handles() []Handle {
	handles := []Handle{HandleOf(r.ID), HandleOf(r.TraceID)}
	for _, h := range [...]Handle{r.Task, r.Named} {
		if h != (Handle{}) {
			handles = append(handles, h)
		}
	}
	return handles
}

// HasName reports whether the id, as [IDOf] gives it, is that of the run's contract and key.
func (r *Record) HasName(id readback.RunID) bool {
	return r.ID == id || r.Named != (Handle{}) && r.Named == HandleOf(id)
}

const traceIDLength = 32

var (
	runSpace   = uuid.NewSHA1(uuid.NameSpaceURL, []byte("urn:readback:run"))
	traceSpace = uuid.NewSHA1(uuid.NameSpaceURL, []byte("urn:readback:trace"))
)

// IDOf gives the id of the run that a contract's name and a key stand for.
func IDOf(contract, key string) readback.RunID {
	return readback.RunID(uuid.NewSHA1(runSpace, []byte(contract+"\x00"+key)).String())
}
