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
	"github.com/readback/readback/internal/standin/campus"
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
			telling := slices.DeleteFunc(slices.Clone(all), func(uri string) bool { return bytes.Equal(before[uri].Body, after[uri].Body) })
			rapid.Check(t, func(rt *rapid.T) {
				uri := rapid.OneOf(rapid.SampledFrom(telling), rapid.SampledFrom(all)).Draw(rt, "reply")
				damaged := damage(rt, after[uri])
				if passesForEarlier(damaged, before[uri], after[uri]) {
					rt.Skip("the damage is a true reply from before the change")
				}
				r.Intercept(func(request *http.Request, reply *campus.Reply) {
					if request.RequestURI == uri {
						*reply = damaged
					}
				})
				if got := r.judge(t).Change.Result; got != readback.Changed && got != readback.ChangeUnknown {
					rt.Fatalf("%s after %s gave %d %q %s", got, uri, damaged.Status, damaged.Header, damaged.Body)
				}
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
	case kind == "part":
		lines := bytes.SplitAfter(reply.Body, []byte("\n"))
		i := at("line", 0, len(lines)-1)
		reply.Body = bytes.Join(slices.Delete(lines, i, i+1), nil)
	case kind == "header":
		name := rapid.SampledFrom([]string{"Link", "Content-Type"}).Draw(t, "header")
		if text := reply.Header.Get(name); rapid.Bool().Draw(t, "cut short") {
			reply.Header.Set(name, text[:at("header's end", 0, len(text))])
		} else {
			reply.Header.Del(name)
		}
	case kind == "cut":
		reply.Body = reply.Body[:at("end", 0, len(reply.Body)-1)]
	case kind == "gap":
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
