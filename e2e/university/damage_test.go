package university_test

import (
	"bytes"
	"encoding/json"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strconv"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/testkit/standin/campus"
)

func TestDamageNeverHidesAChange(t *testing.T) {
	for _, e := range events {
		t.Run(e.name, func(t *testing.T) {
			r := newReader(t, unrendered)
			before := r.replies(t)
			r.Edit(e.happen)
			after := r.replies(t)
			all := slices.Sorted(maps.Keys(after))
			// Damage matters most in the replies that show the change, so half of it goes there.
			telling := slices.DeleteFunc(slices.Clone(all), func(uri string) bool { return reflect.DeepEqual(before[uri], after[uri]) })
			try := func(fail func(string, ...any), uri string, damaged campus.Reply) {
				if passesForEarlier(damaged, before[uri], after[uri]) {
					return
				}
				r.Intercept(func(request *http.Request, reply *campus.Reply) {
					if request.RequestURI == uri {
						*reply = damaged
					}
				})
				if got := r.judge(t).Change.Result; got != readback.Changed && got != readback.ChangeUnknown {
					fail("%s after %s gave %d %q %s", got, uri, damaged.Status, damaged.Header, damaged.Body)
				}
			}
			for _, uri := range telling {
				for _, damaged := range omissions(after[uri]) {
					try(t.Fatalf, uri, damaged)
				}
			}
			rapid.Check(t, func(rt *rapid.T) {
				uri := rapid.OneOf(rapid.SampledFrom(telling), rapid.SampledFrom(all)).Draw(rt, "reply")
				try(rt.Fatalf, uri, damage(rt, after[uri]))
			})
			r.Intercept(nil)
			if got := reported(r.judge(t).Change); !slices.Equal(got, e.want) {
				t.Errorf("with no damage, got %q, want %q", got, e.want)
			}
		})
	}
}

// replies reads once, and gives what each GET was answered with.
func (r *reader) replies(t *testing.T) map[string]campus.Reply {
	var mu sync.Mutex
	seen := map[string]campus.Reply{}
	r.Intercept(func(request *http.Request, reply *campus.Reply) {
		mu.Lock()
		defer mu.Unlock()
		if request.Method == http.MethodGet {
			seen[request.RequestURI] = *reply
		}
	})
	r.judge(t)
	return seen
}

// passesForEarlier reports whether the damage did nothing but take the change out of a sound reply, which no reader could tell.
func passesForEarlier(damaged, before, after campus.Reply) bool {
	got, isJSON := decode(damaged.Body)
	was, _ := decode(before.Body)
	if before.Body == nil && after.Header.Get("Link") != "" {
		was = []any{} // Canvas may end a list with an empty page
	}
	return isJSON && reflect.DeepEqual(got, was) && !bytes.Equal(before.Body, after.Body)
}

func decode(body []byte) (value any, ok bool) {
	body = bytes.TrimPrefix(body, []byte("while(1);"))
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.UseNumber()
	if !json.Valid(body) || decoder.Decode(&value) != nil {
		return nil, false
	}
	return value, true
}

// omissions gives the reply without each of its headers, JSON fields, JSON items or lines in turn. Chance would miss some.
func omissions(reply campus.Reply) (replies []campus.Reply) {
	for name := range reply.Header {
		header := reply.Header.Clone()
		header.Del(name)
		replies = append(replies, campus.Reply{Status: reply.Status, Header: header, Body: reply.Body})
	}
	if value, isJSON := decode(reply.Body); isJSON {
		for _, less := range withoutOnePart(value) {
			replies = append(replies, campus.Reply{Status: reply.Status, Header: reply.Header, Body: must.Get(json.Marshal(less))})
		}
		return replies
	}
	lines := bytes.SplitAfter(reply.Body, []byte("\n"))
	for i := range lines {
		replies = append(replies, campus.Reply{Status: reply.Status, Header: reply.Header, Body: bytes.Join(slices.Concat(lines[:i], lines[i+1:]), nil)})
	}
	return replies
}

func withoutOnePart(value any) (values []any) {
	switch v := value.(type) {
	case []any:
		for i := range v {
			values = append(values, slices.Delete(slices.Clone(v), i, i+1))
			for _, less := range withoutOnePart(v[i]) {
				values = append(values, slices.Concat(v[:i], []any{less}, v[i+1:]))
			}
		}
	case map[string]any:
		for name := range v {
			without := maps.Clone(v)
			delete(without, name)
			values = append(values, without)
			for _, less := range withoutOnePart(v[name]) {
				with := maps.Clone(v)
				with[name] = less
				values = append(values, with)
			}
		}
	}
	return values
}

func damage(t *rapid.T, reply campus.Reply) campus.Reply {
	reply.Header = reply.Header.Clone()
	at := func(label string, from, to int) int {
		// Permuted, since rapid favours small numbers and the end of a reply matters as much as its start.
		return from + int(rapid.Uint32().Draw(t, label)*2654435761>>8)%(to-from+1)
	}
	value, isJSON := decode(reply.Body)
	switch kind := rapid.SampledFrom([]string{"part", "part", "part", "header", "cut", "gap", "byte", "status", "body", "length"}).Draw(t, "damage"); {
	case kind == "part" && isJSON:
		body, err := json.Marshal(damagePart(t, value))
		if err != nil {
			t.Fatal(err)
		}
		reply.Body = body
	case kind == "header":
		name := rapid.SampledFrom([]string{"Link", "Content-Type"}).Draw(t, "header")
		if text := reply.Header.Get(name); rapid.Bool().Draw(t, "cut short") {
			reply.Header.Set(name, text[:at("header's end", 0, len(text))])
		} else {
			reply.Header.Del(name)
		}
	case kind == "cut":
		reply.Body = reply.Body[:at("end", 0, len(reply.Body)-1)]
	case kind == "gap" || kind == "part":
		from := at("from", 0, len(reply.Body)-1)
		reply.Body = slices.Concat(reply.Body[:from], reply.Body[at("to", from+1, len(reply.Body)):])
	case kind == "byte":
		reply.Body = slices.Clone(reply.Body)
		reply.Body[at("byte", 0, len(reply.Body)-1)] = rapid.Byte().Draw(t, "value")
	case kind == "status":
		reply.Status = rapid.SampledFrom([]int{202, 204, 206, 302, 304, 401, 403, 404, 429, 500, 503}).Draw(t, "status")
	case kind == "body":
		reply.Body = []byte(rapid.SampledFrom([]string{"", "null", "[]", "{}", `{"value":[]}`, `{"errors":[{"message":"down"}]}`, "<html><body>Back soon</body></html>"}).Draw(t, "body"))
	case kind == "length":
		reply.Header.Set("Content-Length", strconv.Itoa(len(reply.Body)+1))
	}
	return reply
}

// damagePart removes one field or item at any depth, or puts something else in its place.
func damagePart(t *rapid.T, value any) any {
	switch v := value.(type) {
	case []any:
		if len(v) > 0 {
			i := len(v) - 1 - rapid.IntRange(0, len(v)-1).Draw(t, "item from the end")
			if rapid.Bool().Draw(t, "remove") {
				return slices.Delete(v, i, i+1)
			}
			v[i] = damagePart(t, v[i])
			return v
		}
	case map[string]any:
		name := rapid.SampledFrom(slices.Sorted(maps.Keys(v))).Draw(t, "field")
		if rapid.Bool().Draw(t, "remove") {
			delete(v, name)
		} else {
			v[name] = damagePart(t, v[name])
		}
		return v
	}
	return rapid.SampledFrom([]any{nil, "", "?", 0, false, []any{}, map[string]any{}}).Draw(t, "replacement")
}
