package service

import (
	"reflect"

	"github.com/readback/readback/ingest"
)

// The parts that operations' inputs share. They are exported because huma fills only exported fields.
type (
	// ByID names a run.
	ByID struct {
		ID string `path:"id"`
	}
	// ByName names a contract, a family, a login or a token.
	ByName struct {
		Name string `path:"name"`
	}
	// Waiting holds a reply back for a verdict.
	Waiting struct {
		Wait string `query:"wait" doc:"How long to wait for a verdict, such as 10s"`
	}
)

// JSON is a request's body. Over HTTP it arrives as RawBody, so that ingest decodes it, as on every transport.
type JSON[T any] struct {
	RawBody []byte
	Request T
}

// Body makes the body of a call from Go.
func Body[T any](request T) JSON[T] { return JSON[T]{Request: request} }

type jsonBody interface {
	decode() error
	bodyType() reflect.Type
}

func (b *JSON[T]) decode() (err error) {
	b.Request, err = ingest.Decode[T](b.RawBody)
	return err
}

func (*JSON[T]) bodyType() reflect.Type { return reflect.TypeFor[T]() }
