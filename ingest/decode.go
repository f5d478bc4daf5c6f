package ingest

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/readback/readback"
)

// MaxRequest is the most bytes that an opening, a claim or any other JSON request may have.
const MaxRequest = 1 << 20

// ErrTooLarge refuses a request of more than MaxRequest bytes.
var ErrTooLarge = readback.Problemf(http.StatusRequestEntityTooLarge, "the request is over the limit of %d MiB", readback.Ours(MaxRequest>>20))

// Decode reads a JSON request strictly: a misspelt or repeated field is refused, not dropped.
func Decode[T any](body []byte) (request T, _ error) {
	if len(body) > MaxRequest {
		return request, ErrTooLarge
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), body)
	if err == nil {
		if !bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) {
			return request, readback.Problemf(http.StatusBadRequest, "the request must be a JSON object")
		}
		err = json.Unmarshal(text, &request, json.RejectUnknownMembers(true))
	}
	if err != nil {
		return request, BadJSON[T](err, text).Worded("the body is not valid JSON, or a field is unknown, repeated or of the wrong type")
	}
	return request, nil
}

// BadJSON gives the refusal for a text that failed to decode as a T, naming the line or the field.
func BadJSON[T any](err error, text []byte) *readback.Problem {
	return readback.Problemf(http.StatusBadRequest, "%s", describe(err, text, reflect.TypeFor[T]()))
}

var jsonKinds = map[reflect.Kind]string{
	reflect.String: "text in quotes", reflect.Bool: "true or false", reflect.Map: "an object", reflect.Struct: "an object",
	reflect.Slice: "a list", reflect.Int: "a whole number", reflect.Float64: "a number",
}

func describe(err error, text []byte, request reflect.Type) string {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		line := 1 + bytes.Count(text[:min(int(syntax.ByteOffset), len(text))], []byte("\n"))
		if errors.Is(err, jsontext.ErrDuplicateName) {
			return fmt.Sprintf("line %d: the field %s is given twice", line, fieldPath(syntax.JSONPointer))
		}
		return fmt.Sprintf("line %d: the request is not valid JSON: %v", line, syntax.Err)
	}
	semantic, ok := errors.AsType[*json.SemanticError](err)
	switch {
	case !ok:
		return err.Error()
	case errors.Is(err, json.ErrUnknownName):
		if semantic.GoType != nil {
			request = semantic.GoType
		}
		return fmt.Sprintf("unknown field %s; the fields are %s", fieldPath(semantic.JSONPointer), strings.Join(fieldNames(request), ", "))
	case semantic.GoType != nil && jsonKinds[semantic.GoType.Kind()] != "":
		return fmt.Sprintf("the field %s must be %s", fieldPath(semantic.JSONPointer), jsonKinds[semantic.GoType.Kind()])
	}
	return fmt.Sprintf("the field %s: %v", fieldPath(semantic.JSONPointer), semantic.Err)
}

func fieldPath(p jsontext.Pointer) string {
	return fmt.Sprintf("%.100q", strings.ReplaceAll(strings.TrimPrefix(string(p), "/"), "/", "."))
}

func fieldNames(t reflect.Type) (names []string) {
	for _, field := range reflect.VisibleFields(t) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
			names = append(names, name)
		}
	}
	return names
}
