package contract

import (
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"golang.org/x/text/unicode/norm"
)

// Value is an immutable JSON value with exact numbers. Its zero value is null.
type Value struct{ v ref.Val }

// List makes a list of items.
func List(items []Value) Value {
	values := make([]ref.Val, len(items))
	for i, item := range items {
		values[i] = item.val()
	}
	return Value{newList(values)}
}

func (v Value) val() ref.Val {
	if v.v == nil {
		return types.NullValue
	}
	return v.v
}

// JSON encodes the value canonically, as Evidence.Value holds it.
func (v Value) JSON() json.RawMessage { return appendJSON(nil, v.val()) }

// IsNull reports whether the value is null.
func (v Value) IsNull() bool { return kindOf(v.val()) == kindNull }

// IsList reports whether the value is a list.
func (v Value) IsList() bool { return kindOf(v.val()) == kindList }

// Items gives the items of a list.
func (v Value) Items() ([]Value, bool) {
	values, ok := itemsOf(v.v)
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
func (v Value) Count() int { return len(rowsOf(v.val())) }

// Field gives a member of an object.
func (v Value) Field(name string) (Value, bool) {
	o, ok := v.v.(*object)
	if !ok {
		return Value{}, false
	}
	value, ok := o.get(name)
	return Value{value}, ok
}

// Names lists the members of an object, in order.
func (v Value) Names() []string {
	if o, ok := v.v.(*object); ok {
		return o.names()
	}
	return nil
}

// kind is a class of values that can be compared with each other, worded for messages.
type kind string

const (
	kindNull     kind = "null"
	kindBool     kind = "true or false"
	kindNumber   kind = "a number"
	kindText     kind = "text"
	kindList     kind = "a list"
	kindMap      kind = "a map"
	kindTime     kind = "a time"
	kindDuration kind = "a duration"
	kindBytes    kind = "bytes"
	kindOptional kind = "an optional"
	kindType     kind = "a type"
)

func kindOf(v ref.Val) kind {
	switch v.(type) {
	case types.String:
		return kindText
	case types.Int, decimal, ratio:
		return kindNumber
	case types.Bool:
		return kindBool
	case types.Null, absent:
		return kindNull
	case *object:
		return kindMap
	case types.Timestamp:
		return kindTime
	case types.Duration:
		return kindDuration
	case types.Bytes:
		return kindBytes
	case *types.Optional:
		return kindOptional
	case traits.Lister:
		return kindList
	}
	return kindType
}

// absent is the null of a source that does not exist. Unlike a null field, it is
// a definite answer, so reaching into it fails a check.
type absent struct{ types.Null }

func newList(items []ref.Val) ref.Val { return types.NewRefValList(types.DefaultTypeAdapter, items) }

// itemsOf gives a list's items, which the caller must not change.
func itemsOf(v ref.Val) ([]ref.Val, bool) {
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

// rowsOf views any value as rows: a list's items, none for null, or else the value itself.
func rowsOf(v ref.Val) []ref.Val {
	if items, ok := itemsOf(v); ok || kindOf(v) == kindNull {
		return items
	}
	return []ref.Val{v}
}

type member struct {
	name  string
	value ref.Val
}

// object is a map with text keys. They are kept in order, so that judging is repeatable.
type object struct {
	members []member
	// caseless is set for HTTP headers, whose names are kept in lower case.
	caseless bool
	// origin is set on the objects of a source that is being judged.
	origin *origin
	// prove is set with origin where the reply could have left keys out.
	prove func(*machine) Proof
}

// newObject sorts members in place. It also gives a name that occurs twice, if one does.
func newObject(members []member) (o *object, repeated *string) {
	slices.SortFunc(members, func(a, b member) int { return strings.Compare(a.name, b.name) })
	for i := 1; i < len(members); i++ {
		if members[i].name == members[i-1].name {
			repeated = &members[i].name
		}
	}
	return &object{members: members}, repeated
}

func objectOf(members ...member) *object {
	o, _ := newObject(members)
	return o
}

func (o *object) search(name string) (int, bool) {
	return slices.BinarySearchFunc(o.members, name, func(m member, name string) int { return strings.Compare(m.name, name) })
}

func (o *object) get(name string) (ref.Val, bool) {
	if o.caseless {
		name = strings.ToLower(name)
	}
	if i, ok := o.search(name); ok {
		return o.members[i].value, true
	}
	for _, form := range []norm.Form{norm.NFC, norm.NFD} {
		if other := form.String(name); other != name {
			if i, ok := o.search(other); ok {
				return o.members[i].value, true
			}
		}
	}
	return nil, false
}

// with gives a copy in which name is set.
func (o *object) with(name string, value ref.Val) *object {
	i, found := o.search(name)
	rest := i
	if found {
		rest++
	}
	return &object{members: slices.Concat(o.members[:i], []member{{name, value}}, o.members[rest:]), origin: o.origin}
}

func (o *object) names() []string {
	names := make([]string, len(o.members))
	for i, m := range o.members {
		names[i] = m.name
	}
	return names
}

// The methods below make an object a map to CEL's function library.

var errNotNative = errors.New("the value has no native form")

func (o *object) ConvertToNative(reflect.Type) (any, error) { return nil, errNotNative }
func (o *object) ConvertToType(t ref.Type) ref.Val          { return convertToType(o, t) }
func (o *object) Equal(other ref.Val) ref.Val               { return types.Bool(identical(o, other)) }
func (o *object) Type() ref.Type                            { return types.MapType }
func (o *object) Value() any                                { return o }
func (o *object) Size() ref.Val                             { return types.Int(len(o.members)) }
func (o *object) IsZeroValue() bool                         { return len(o.members) == 0 }

func (o *object) Iterator() traits.Iterator {
	return types.NewStringList(types.DefaultTypeAdapter, o.names()).Iterator()
}

func (o *object) Find(key ref.Val) (ref.Val, bool) {
	if name, ok := key.(types.String); ok {
		return o.get(string(name))
	}
	return nil, false
}

func (o *object) Contains(key ref.Val) ref.Val {
	_, found := o.Find(key)
	return types.Bool(found)
}

func (o *object) Get(key ref.Val) ref.Val {
	if value, found := o.Find(key); found {
		return value
	}
	return types.NewErr("no such key: %v", key)
}

func convertToType(v ref.Val, t ref.Type) ref.Val {
	if own, ok := v.Type().(ref.Val); ok && t == types.TypeType {
		return own
	}
	return types.NewErr("%s cannot be made a %s", kindOf(v), t.TypeName())
}
