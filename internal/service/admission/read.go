package admission

import (
	"io"
	"sync"
)

const chunkSize = SmallBody

var chunks = sync.Pool{New: func() any { return new([chunkSize]byte) }}

// ReadAll is io.ReadAll for a body that may be refused half way. Until its end it is kept in
// chunks that are used again, so a flood of refused bodies leaves the collector nothing to catch up with.
func ReadAll(body io.Reader) ([]byte, error) {
	var filled []*[chunkSize]byte
	defer func() {
		for _, chunk := range filled {
			chunks.Put(chunk)
		}
	}()
	size := 0
	for {
		if size == len(filled)*chunkSize {
			filled = append(filled, chunks.Get().(*[chunkSize]byte))
		}
		n, err := body.Read(filled[len(filled)-1][size%chunkSize:])
		if size += n; err == io.EOF { // A wrapped one is a body that broke off.
			break
		} else if err != nil {
			return nil, err
		}
	}
	whole := make([]byte, size)
	for i, chunk := range filled {
		copy(whole[i*chunkSize:], chunk[:])
	}
	return whole, nil
}
