// Package content turns the bytes of a reply, a file or a command's output into a value.
//
// A rung embeds [Spec] among its keys, and reads with the [Decoder] that it compiles to.
package content

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"cel.dev/cel-go/common/types"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/sync/semaphore"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/contract/expr"
	"github.com/readback/readback/internal/csvrows"
	"github.com/readback/readback/verifiers/reading"
)

// Format says how content is read: it is the value of `as`.
type Format string

// The formats.
const (
	AsJSON       Format = "json"
	AsJSONLines  Format = "jsonl"
	AsText       Format = "text"
	AsRaw        Format = "raw"
	AsCSV        Format = "csv"
	AsXML        Format = "xml"
	AsYAML       Format = "yaml"
	AsYAMLStream Format = "yaml-stream"
	AsXLSX       Format = "xlsx"
	AsBytes      Format = "bytes"
)

// ShowsItsEnd reports whether content that was cut short fails to decode.
func (f Format) ShowsItsEnd() bool { return f == AsJSON || f == AsXML || f == AsXLSX }

// Decoder is a compiled [Spec]. Its Format is empty if the contract names none.
type Decoder struct {
	Format  Format
	columns []column
	lists   []string
	sheet   string
	// allowEmpty takes no text at all for no rows.
	allowEmpty bool
}

// limitError refuses content for a limit, and not for its form.
type limitError struct{ error }

func tooLarge(format string, args ...any) error { return limitError{fmt.Errorf(format, args...)} }

// Decode gives the value of some content, and counts it as a page. what names the content in a message, such as "the file".
func (d *Decoder) Decode(data []byte, what string, meter *reading.Meter) (expr.Value, error) {
	// A table or a workbook takes much more room than its bytes do.
	size := len(data)
	v, err := d.decode(data, func(more int) error {
		if size += more; size > reading.MaxSourceBytes {
			return tooLarge("its rows take more than %d MiB", reading.MaxSourceBytes>>20)
		}
		return meter.Reserve(size)
	})
	_, limited := errors.AsType[limitError](err)
	switch _, worded := errors.AsType[*contract.Unresolved](err); {
	case err == nil:
		return v, meter.Page(size)
	case worded:
		return v, err
	case limited, errors.Is(err, expr.ErrNesting), errors.Is(err, contract.ErrExpansion):
		return v, reading.Unresolvedf(readback.ReasonTooLarge, "%s is refused: %v", what, err)
	}
	return v, reading.Unresolvedf(readback.ReasonWrongType, "%s cannot be read as %s: %v", what, d.Format, err)
}

// room asks for more bytes to hold a value in.
type room func(more int) error

func (d *Decoder) decode(data []byte, grow room) (expr.Value, error) {
	switch d.Format {
	case AsBytes:
		digest := NewDigest()
		_, _ = digest.Write(data) // it cannot fail
		return digest.Value(), nil
	case AsXML:
		return XML(data, d.lists)
	case AsCSV:
		return d.csv(data, grow)
	case AsXLSX:
		return d.workbook(data, grow)
	case AsRaw:
		text, err := csvrows.Raw(data)
		return expr.Value{Raw: types.String(text)}, err
	}
	text, err := csvrows.Text(data)
	switch {
	case err != nil || d.Format == AsText:
		return expr.Value{Raw: types.String(text)}, err
	case strings.TrimSpace(text) == "" && !d.allowEmpty && (d.Format == AsJSONLines || d.Format == AsYAMLStream):
		return expr.Value{}, errors.New("it is empty, as a failed export is too; if that means no rows, add `allow_empty: true` to the source")
	case d.Format == AsJSON:
		return expr.Decode([]byte(text))
	case d.Format == AsJSONLines:
		return jsonLines(text)
	}
	return yamlDocuments(text, d.Format == AsYAMLStream, grow)
}

func jsonLines(text string) (expr.Value, error) {
	var rows []expr.Value
	number := 0
	for line := range strings.Lines(text) {
		// Files that were joined keep their byte order marks.
		number, line = number+1, strings.TrimSpace(strings.TrimPrefix(line, "\uFEFF"))
		if line == "" {
			continue
		}
		row, err := expr.Decode([]byte(line))
		if err != nil && jsontext.Value(text).IsValid() && strings.Count(strings.TrimSpace(text), "\n") > 0 {
			return row, errors.New("it is one value over several lines; read it as json")
		} else if err != nil {
			return row, fmt.Errorf("line %d must be one whole JSON value: %w", number, err)
		}
		rows = append(rows, row)
	}
	if len(rows) == 1 && rows[0].IsList() {
		return expr.Value{}, errors.New("its only line is a list, which would count as one row; read it as json")
	}
	return expr.List(rows), nil
}

const (
	// maxYAML is lower than the limit of a page, as the parser takes up to 240 times a text's size, and the value yamlGrowth times.
	maxYAML    = 1 << 20
	yamlGrowth = 16
)

// parsingYAML has the bytes of text that the whole process is parsing.
var parsingYAML = semaphore.NewWeighted(maxYAML)

func yamlDocuments(text string, stream bool, grow room) (expr.Value, error) {
	if len(text) > maxYAML {
		return expr.Value{}, tooLarge("YAML may have %d MiB", maxYAML>>20)
	}
	if err := grow(yamlGrowth * len(text)); err != nil {
		return expr.Value{}, err
	}
	// A wait is only for others' parsing, which nothing can stop either.
	_ = parsingYAML.Acquire(context.Background(), int64(len(text)))
	defer parsingYAML.Release(int64(len(text)))
	documents, err := contract.DecodeYAML(text)
	switch {
	case err != nil:
		return expr.Value{}, err
	case slices.ContainsFunc(documents, func(v expr.Value) bool { return expr.IsScalar(v.Val()) }):
		// Nearly any message of failure is such a document.
		return expr.Value{}, errors.New("it holds a single value, and not a map or a list")
	case stream:
		return expr.List(documents), nil
	case len(documents) == 0:
		return expr.Value{}, errors.New("it is empty")
	case len(documents) > 1:
		return expr.Value{}, fmt.Errorf("it holds %d documents; for a list of them, write `as: %s`", len(documents), AsYAMLStream)
	}
	return documents[0], nil
}
