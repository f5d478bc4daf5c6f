package expr

import (
	"errors"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"golang.org/x/text/unicode/norm"
)

// ItemField holds, in a row that was read under for_each, the item that it was read for.
const ItemField = "_item"

// Member is a field of an [Object].
type Member struct {
	Name  string
	Value ref.Val
}

// Object is a map with text keys. They are kept in order, so that judging is repeatable.
type Object struct {
	Members []Member
	// caseless is set for HTTP headers, whose names are kept in lower case.
	caseless bool
	// Origin is set on the objects of a source that is being judged.
	Origin *Origin
	// ProveKeys is set with origin where the reply could have left keys out.
	ProveKeys func(*Machine) Proof
}

// newObject sorts members in place. It also gives a name that occurs twice, if one does.
func newObject(members []Member) (o *Object, repeated *string) {
	slices.SortFunc(members, func(a, b Member) int { return strings.Compare(a.Name, b.Name) })
	for i := 1; i < len(members); i++ {
		if members[i].Name == members[i-1].Name {
			repeated = &members[i].Name
		}
	}
	return &Object{Members: members}, repeated
}

// ObjectOf makes an object of members whose names differ.
func ObjectOf(members ...Member) *Object {
	o, _ := newObject(members)
	return o
}

func (o *Object) search(name string) (int, bool) {
	return slices.BinarySearchFunc(o.Members, name, func(m Member, name string) int { return strings.Compare(m.Name, name) })
}

// Lookup finds a member by its name, in any Unicode normal form.
func (o *Object) Lookup(name string) (ref.Val, bool) {
	if o.caseless {
		name = strings.ToLower(name)
	}
	if i, ok := o.search(name); ok {
		return o.Members[i].Value, true
	}
	for _, form := range []norm.Form{norm.NFC, norm.NFD} {
		if other := form.String(name); other != name {
			if i, ok := o.search(other); ok {
				return o.Members[i].Value, true
			}
		}
	}
	return nil, false
}

// With gives a copy in which name is set.
func (o *Object) With(name string, value ref.Val) *Object {
	i, found := o.search(name)
	rest := i
	if found {
		rest++
	}
	return &Object{Members: slices.Concat(o.Members[:i], []Member{{name, value}}, o.Members[rest:]), Origin: o.Origin}
}

// Names lists the members, in order.
func (o *Object) Names() []string {
	names := make([]string, len(o.Members))
	for i, m := range o.Members {
		names[i] = m.Name
	}
	return names
}

// HeadersOf gives HTTP headers as an object in which the case of a name does not matter.
func HeadersOf(header http.Header) ref.Val {
	members := make([]Member, 0, len(header))
	for name, values := range header {
		members = append(members, Member{strings.ToLower(name), types.String(strings.Join(values, ", "))})
	}
	o := ObjectOf(members...)
	o.caseless = true
	return o
}

// The methods below make an object a map to CEL's function library.

var errNotNative = errors.New("the value has no native form")

// ConvertToNative implements [ref.Val].
func (o *Object) ConvertToNative(reflect.Type) (any, error) { return nil, errNotNative }

// ConvertToType implements [ref.Val].
func (o *Object) ConvertToType(t ref.Type) ref.Val { return convertToType(o, t) }

// Equal implements [ref.Val].
func (o *Object) Equal(other ref.Val) ref.Val { return types.Bool(Identical(o, other)) }

// Type implements [ref.Val].
func (o *Object) Type() ref.Type { return types.MapType }

// Value implements [ref.Val].
func (o *Object) Value() any { return o }

// Size implements [traits.Mapper].
func (o *Object) Size() ref.Val { return types.Int(len(o.Members)) }

// IsZeroValue implements [traits.Zeroer].
func (o *Object) IsZeroValue() bool { return len(o.Members) == 0 }

// Iterator implements [traits.Mapper].
func (o *Object) Iterator() traits.Iterator {
	return types.NewStringList(types.DefaultTypeAdapter, o.Names()).Iterator()
}

// Find implements [traits.Mapper].
func (o *Object) Find(key ref.Val) (ref.Val, bool) {
	if name, ok := key.(types.String); ok {
		return o.Lookup(string(name))
	}
	return nil, false
}

// Contains implements [traits.Mapper].
func (o *Object) Contains(key ref.Val) ref.Val {
	_, found := o.Find(key)
	return types.Bool(found)
}

// Get implements [traits.Mapper].
func (o *Object) Get(key ref.Val) ref.Val {
	if value, found := o.Find(key); found {
		return value
	}
	return types.NewErr("no such key: %v", key)
}
