package verifiers

import (
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/verifiers/httpapi"
)

// SetPageTimeout spares tests the real time-out.
func (v *Verifier) SetPageTimeout(timeout time.Duration) {
	v.rungs[readback.RungHTTP] = httpapi.New(v.config.Clock, timeout, v.config.Vault)
}

// SetLanes lets tests fill a source's slots with a few reads.
func (v *Verifier) SetLanes(brisk, all int64, patience time.Duration) {
	v.lanes = newLanes(brisk, all, patience)
}
