// Package recordtest pins the shape of stored types, so that none changes unnoticed.
package recordtest

import (
	"cmp"
	"encoding"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
)

var update = flag.Bool("update-shapes", false, "add new members to the pinned shapes of stored types")

// Pin compares types, by name, with a file that lists every member they store.
// With -update-shapes it adds new members to the file. It never drops one.
func Pin(t *testing.T, file string, types map[string]reflect.Type) {
	t.Helper()
	var members []string
	for name, typ := range types {
		members = append(members, shape(name, typ, "")...)
	}
	slices.Sort(members)
	text, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	pinned := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' })
	for _, member := range pinned {
		if !slices.Contains(members, member) {
			t.Errorf("%s lists %q, which is gone or changed. What users have stored must still be read", file, member)
		}
	}
	if *update && !t.Failed() {
		if err := os.WriteFile(file, []byte(strings.Join(members, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
		return
	}
	for _, member := range members {
		if !slices.Contains(pinned, member) {
			t.Errorf("%q would be stored. If that is meant, run this test with -update-shapes; if not, keep it out of the stored type", member)
		}
	}
}

// shape lists a type's members as "path kind options".
func shape(path string, t reflect.Type, options string) (members []string) {
	line := func(kind string) []string {
		return []string{strings.TrimSpace(fmt.Sprint(path, " ", kind, " ", options))}
	}
	switch {
	case t.Kind() == reflect.Pointer:
		return shape(path, t.Elem(), options)
	case reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextMarshaler]()):
		return line("text")
	case reflect.PointerTo(t).Implements(reflect.TypeFor[json.Marshaler]()):
		return line("json")
	case t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		return line("bytes")
	case t.Kind() == reflect.Slice || t.Kind() == reflect.Array:
		return shape(path+"[]", t.Elem(), options)
	case t.Kind() == reflect.Map:
		return shape(path+".*", t.Elem(), options)
	case t.Kind() == reflect.Struct:
		return append(line("object"), fields(path, t, map[string]bool{})...)
	}
	return line(t.Kind().String())
}

// fields lists a struct's own fields first, as they hide those of the same name in a struct that it embeds.
func fields(path string, t reflect.Type, seen map[string]bool) (members []string) {
	var embedded []reflect.Type
	for f := range t.Fields() {
		name, options, _ := strings.Cut(f.Tag.Get("json"), ",")
		switch key := cmp.Or(name, f.Name); {
		case f.Anonymous && name == "" && f.Type.Kind() == reflect.Pointer:
			embedded = append(embedded, f.Type.Elem())
		case f.Anonymous && name == "":
			embedded = append(embedded, f.Type)
		case f.IsExported() && name != "-" && !seen[key]:
			seen[key] = true
			members = append(members, shape(path+"."+key, f.Type, options)...)
		}
	}
	for _, inner := range embedded {
		members = append(members, fields(path, inner, seen)...)
	}
	return members
}
