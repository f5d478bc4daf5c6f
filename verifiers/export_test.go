package verifiers

import (
	"time"

	"github.com/readback/readback/verifiers/httpapi"
	"github.com/readback/readback/verifiers/reading"
)

// SetPageTimeout spares tests the real time-out.
func (v *Verifier) SetPageTimeout(timeout time.Duration) {
	v.readers[httpapi.Rung.Name] = httpapi.Rung.Open(&reading.Env{Clock: v.config.Clock, Timeout: timeout, Vault: v.config.Vault})
}

// SetLanes lets tests fill a source's slots with a few reads.
func (v *Verifier) SetLanes(brisk, all int64, patience time.Duration) {
	v.lanes = newLanes(brisk, all, patience)
}
