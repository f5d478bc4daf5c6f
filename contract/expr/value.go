package expr

import (
	"encoding/json"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

// Value is an immutable JSON value with exact numbers. Its zero value is null.
type Value struct{ Raw ref.Val }

// List makes a list of items.
func List(items []Value) Value {
	values := make([]ref.Val, len(items))
	for i, item := range items {
		values[i] = item.Val()
	}
	return Value{NewList(values)}
}

// Val gives the value as a [Machine] holds it.
func (v Value) Val() ref.Val {
	if v.Raw == nil {
		return types.NullValue
	}
	return v.Raw
}

// JSON encodes the value canonically, as Evidence.Value holds it.
func (v Value) JSON() json.RawMessage { return AppendJSON(nil, v.Val()) }

// IsNull reports whether the value is null.
func (v Value) IsNull() bool { return KindOf(v.Val()) == KindNull }

// IsList reports whether the value is a list.
func (v Value) IsList() bool { return KindOf(v.Val()) == KindList }

// Items gives the items of a list.
func (v Value) Items() ([]Value, bool) {
	values, ok := ItemsOf(v.Raw)
	if !ok {
		return nil, false
	}
	items := make([]Value, len(values))
	for i, value := range values {
		items[i] = Value{value}
	}
	return items, true
}

// Count is what Evidence.Items holds: a list's length, 0 for null and 1 for anything else.
func (v Value) Count() int { return len(RowsOf(v.Val())) }

// Field gives a member of an object.
func (v Value) Field(name string) (Value, bool) {
	o, ok := v.Raw.(*Object)
	if !ok {
		return Value{}, false
	}
	value, ok := o.Lookup(name)
	return Value{value}, ok
}

// Names lists the members of an object, in order.
func (v Value) Names() []string {
	if o, ok := v.Raw.(*Object); ok {
		return o.Names()
	}
	return nil
}

// Kind is a class of values that can be compared with each other, worded for messages.
type Kind string

// The kinds of value.
const (
	KindNull     Kind = "null"
	KindBool     Kind = "true or false"
	KindNumber   Kind = "a number"
	KindText     Kind = "text"
	KindList     Kind = "a list"
	KindMap      Kind = "a map"
	kindTime     Kind = "a time"
	kindDuration Kind = "a duration"
	kindBytes    Kind = "bytes"
	KindOptional Kind = "an optional"
	kindType     Kind = "a type"
)

// KindOf classes a value.
func KindOf(v ref.Val) Kind {
	switch v.(type) {
	case types.String:
		return KindText
	case types.Int, decimal, ratio:
		return KindNumber
	case types.Bool:
		return KindBool
	case types.Null, Absent:
		return KindNull
	case *Object:
		return KindMap
	case types.Timestamp:
		return kindTime
	case types.Duration:
		return kindDuration
	case types.Bytes:
		return kindBytes
	case *types.Optional:
		return KindOptional
	case traits.Lister:
		return KindList
	}
	return kindType
}

// Absent is the null of a source that does not exist. Unlike a null field, it is
// a definite answer, so reaching into it fails a check.
type Absent struct{ types.Null }

// NewList makes a list, which keeps items.
func NewList(items []ref.Val) ref.Val { return types.NewRefValList(types.DefaultTypeAdapter, items) }

// ItemsOf gives a list's items, which the caller must not change.
func ItemsOf(v ref.Val) ([]ref.Val, bool) {
	list, ok := v.(traits.Lister)
	if !ok {
		return nil, false
	}
	if items, ok := list.Value().([]ref.Val); ok {
		return items, true
	}
	var items []ref.Val
	for it := list.Iterator(); it.HasNext() == types.True; {
		items = append(items, it.Next())
	}
	return items, true
}

// RowsOf views any value as rows: a list's items, none for null, or else the value itself.
func RowsOf(v ref.Val) []ref.Val {
	if items, ok := ItemsOf(v); ok || KindOf(v) == KindNull {
		return items
	}
	return []ref.Val{v}
}

func convertToType(v ref.Val, t ref.Type) ref.Val {
	if own, ok := v.Type().(ref.Val); ok && t == types.TypeType {
		return own
	}
	return types.NewErr("%s cannot be made a %s", KindOf(v), t.TypeName())
}

// IsScalar reports whether a value is neither a map nor a list.
func IsScalar(v ref.Val) bool { return KindOf(v) != KindMap && KindOf(v) != KindList }

// ArgText spells the value as a database reads an argument: text and times as they are, and all else as JSON.
func (v Value) ArgText() string {
	switch v.Raw.(type) {
	case types.String, types.Timestamp, types.Duration, types.Bytes:
		return TextOf(v.Raw)
	}
	return string(v.JSON())
}
