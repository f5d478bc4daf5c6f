package tool

import (
	"errors"
	"slices"
	"time"

	"github.com/readback/readback"
	"github.com/readback/readback/contract"
	"github.com/readback/readback/contract/expr"
	"github.com/readback/readback/verifiers/reading"
	"github.com/readback/readback/verifiers/replies"
)

// Value makes a source's value of a tool's result: MCP's content blocks or, from a page, any JSON.
func Value(job reading.Job, call Call, result []byte, now time.Time) (expr.Value, error) {
	if len(result) > reading.MaxPageBytes {
		return expr.Value{}, ErrTooLarge
	}
	if err := errors.Join(job.Meter.Reserve(len(result)), job.Meter.Page(len(result))); err != nil {
		return expr.Value{}, err
	}
	body, err := decode(result)
	if err == nil && isWrapper(body) {
		body, err = unwrap(body)
	}
	if err == nil {
		body, err = decodeText(body)
	}
	if err == nil {
		body, err = unbox(job.Source, body)
	}
	if err != nil {
		return expr.Value{}, err
	}
	if body.IsNull() {
		return expr.Value{}, reading.Unresolvedf(readback.ReasonWrongType, "the tool gave null, which says nothing about what exists")
	}
	return replies.OnlyPage(job, contract.Reply{Body: body, Now: now, Request: string(call.Body)})
}

// boxField is where Python's servers put a result that is no object, such as None or a sentence.
const boxField = "result"

// unbox holds a boxed result to the rules of a bare one. The box stays if the contract reads through it.
func unbox(source *contract.Source, body expr.Value) (expr.Value, error) {
	if !slices.Equal(body.Names(), []string{boxField}) {
		return body, nil
	}
	inner, err := decodeText(member(body, boxField))
	if source.Names(boxField) && !inner.IsNull() {
		return body, err
	}
	return inner, err
}

// decodeText reads text as JSON, and leaves any other value as it is.
func decodeText(v expr.Value) (expr.Value, error) {
	if v.JSON()[0] != '"' {
		return v, nil
	}
	return decode([]byte(text(v)))
}

// ErrTooLarge refuses an answer past the size of a page.
var ErrTooLarge = reading.Unresolvedf(readback.ReasonTooLarge, "the answer is larger than %d MiB; narrow the tool's args", reading.MaxPageBytes>>20)

// decode refuses prose, in which "no such order" cannot be told from "please sign in".
func decode(data []byte) (expr.Value, error) {
	v, err := expr.Decode(data)
	if err != nil {
		return v, reading.Unresolvedf(readback.ReasonWrongType, "the tool's answer is not usable JSON (%v): %s", err, data)
	}
	return v, nil
}

var wrapperFields = []string{"content", "structuredContent", "isError", "_meta", "resultType", "nextCursor"}

// isWrapper tells MCP's result, which pages' tools often imitate, from data that happens to have a field called content.
func isWrapper(v expr.Value) bool {
	for _, name := range []string{"structuredContent", "isError", "resultType"} {
		if _, ok := v.Field(name); ok {
			return true
		}
	}
	blocks, isList := member(v, "content").Items()
	if len(blocks) > 0 {
		return !v.IsResource() && slices.Contains([]string{"text", "image", "audio", "resource", "resource_link"}, text(member(blocks[0], "type")))
	}
	return isList && !slices.ContainsFunc(v.Names(), func(name string) bool { return !slices.Contains(wrapperFields, name) })
}

func unwrap(result expr.Value) (expr.Value, error) {
	content := member(result, "content")
	blocks, _ := content.Items()
	switch kind, structured := text(member(result, "resultType")), member(result, "structuredContent"); {
	case string(member(result, "isError").JSON()) == "true":
		return expr.Value{}, reading.Unresolvedf(readback.ReasonBadStatus, "the tool failed. It said: %s", content.JSON())
	case kind != "" && kind != "complete":
		return expr.Value{}, reading.Unresolvedf(readback.ReasonIncomplete, "the tool has not finished: %s", kind)
	case text(member(result, "nextCursor"))+text(member(result, "_meta", "nextCursor")) != "":
		return expr.Value{}, reading.Unresolvedf(readback.ReasonIncomplete, "nextCursor says that there is more; narrow the tool's args")
	case !structured.IsNull():
		return structured, nil
	case len(blocks) != 1 || text(member(blocks[0], "type")) != "text":
		return expr.Value{}, reading.Unresolvedf(readback.ReasonWrongType, "the tool gave %d content blocks; it must give structuredContent, or one text that is JSON", len(blocks))
	}
	return member(blocks[0], "text"), nil
}
