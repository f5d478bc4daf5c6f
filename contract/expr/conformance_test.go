package expr

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/expr"
	_ "cel.dev/expr/conformance/proto2" // The suite's files hold these messages.
	_ "cel.dev/expr/conformance/proto3"
	suite "cel.dev/expr/conformance/test"
	"google.golang.org/protobuf/encoding/prototext"
)

// conformanceFiles are those of CEL's suite that cover what contracts offer. The others are about
// protocol buffers, namespaces, partial evaluation, the type checker's output and extensions that are not loaded.
var conformanceFiles = []string{
	"basic", "bindings_ext", "comparisons", "conversions", "encoders_ext", "fields", "fp_math", "integer_math", "lists", "lists_ext", "logic",
	"macros", "math_ext", "optionals", "parse", "plumbing", "string", "string_ext", "timestamps",
}

func TestConformsToCEL(t *testing.T) {
	folder, err := exec.CommandContext(t.Context(), "go", "list", "-m", "-f", "{{.Dir}}", "cel.dev/expr").Output()
	if err != nil {
		t.Fatal(err)
	}
	listed, counts := deliberateDifferences(t), map[string]int{}
	for _, name := range conformanceFiles {
		var file suite.SimpleTestFile
		text, err := os.ReadFile(filepath.Join(strings.TrimSpace(string(folder)), "tests", "simple", "testdata", name+".textproto"))
		if err == nil {
			err = prototext.Unmarshal(text, &file)
		}
		if err != nil {
			t.Fatal(err)
		}
		for _, section := range file.GetSection() {
			for _, c := range section.GetTest() {
				if needsMessages(c) {
					counts["need messages"]++
					continue
				}
				id := name + "/" + section.GetName() + "/" + c.GetName()
				got, conforms := conformanceOf(t, c)
				switch want, differs := listed[id]; {
				case conforms && !differs:
					counts["pass"]++
				case conforms:
					t.Errorf("%s conforms, but is listed as a difference", id)
				case got != want:
					t.Errorf("%s => %s, but %s should give %v", id, got, c.GetExpr(), c.GetResultMatcher())
				default:
					counts["differ"]++
				}
				delete(listed, id)
			}
		}
	}
	if t.Log(counts); len(listed) > 0 || counts["pass"] == 0 {
		t.Errorf("these differences name no case: %v", slices.Sorted(maps.Keys(listed)))
	}
}

// deliberateDifferences gives what each listed case comes to here.
func deliberateDifferences(t *testing.T) map[string]string {
	text, err := os.ReadFile("testdata/cel-differences.txt")
	if err != nil {
		t.Fatal(err)
	}
	listed := map[string]string{}
	for line := range strings.Lines(string(text)) {
		if id, got, ok := strings.Cut(strings.TrimSpace(line), " => "); ok && id[0] != '#' {
			listed[id] = got
		}
	}
	return listed
}

func needsMessages(c *suite.SimpleTest) bool {
	text := c.GetExpr() + c.GetContainer() + fmt.Sprint(c.GetBindings())
	return strings.Contains(text, "TestAllTypes") || strings.Contains(text, "google.protobuf") || strings.Contains(text, "cel.expr.conformance")
}

// conformanceOf gives a case's result, as "refused" if it does not compile and as "unknown" if it has no value.
func conformanceOf(t *testing.T, c *suite.SimpleTest) (got string, conforms bool) {
	names := slices.Sorted(maps.Keys(c.GetBindings()))
	compiler, err := NewCompiler(names, nil)
	if err != nil {
		t.Fatal(err)
	}
	wantsError := c.GetEvalError() != nil || c.GetAnyEvalErrors() != nil
	e, err := compiler.Compile(c.GetExpr(), Scope{Sources: true})
	if err != nil {
		return "refused", wantsError
	}
	m := &Machine{Globals: make([]ref.Val, SourceSlot(len(names), ViewNow))}
	for i, name := range names {
		m.Globals[SourceSlot(i, ViewNow)] = valueOfCase(c.GetBindings()[name].GetValue())
	}
	v := m.Run(e)
	if IsFault(v) {
		return "unknown", wantsError
	}
	var want ref.Val = types.True
	if c.GetValue() != nil {
		want = valueOfCase(c.GetValue())
	}
	// Apart from types, results are held against their spelling, so that the comparison under test does not judge itself.
	same := KindOf(v) == KindOf(want) && (Identical(v, want) || KindOf(v) == kindType && v.Equal(want) == types.True)
	return Show(v), !wantsError && !IsFault(want) && same
}

func valueOfCase(v *expr.Value) ref.Val {
	var parts []ref.Val
	switch k := v.GetKind().(type) {
	case *expr.Value_NullValue:
		return types.NullValue
	case *expr.Value_TypeValue:
		if known := TypeNames[k.TypeValue]; known != nil {
			return known
		}
		return types.NewObjectType(k.TypeValue)
	case *expr.Value_ListValue:
		for _, item := range k.ListValue.GetValues() {
			parts = append(parts, valueOfCase(item))
		}
		return NewList(parts)
	case *expr.Value_MapValue:
		n := &node{}
		for _, entry := range k.MapValue.GetEntries() {
			parts, n.args = append(parts, valueOfCase(entry.GetKey()), valueOfCase(entry.GetValue())), append(n.args, n, n)
		}
		return makeMap(&Machine{}, n, parts)
	}
	message := v.ProtoReflect()
	scalar := message.Get(message.WhichOneof(message.Descriptor().Oneofs().Get(0))).Interface()
	return fromLibrary(types.DefaultTypeAdapter.NativeToValue(scalar))
}
