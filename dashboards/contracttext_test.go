package dashboards

import (
	"encoding/json"
	"testing"

	"pgregory.net/rapid"

	"github.com/readback/readback/verifiers/rungs"
)

func TestAContractsYAMLHasItsDigest(t *testing.T) {
	t.Parallel()
	text := rapid.OneOf(rapid.String(), rapid.StringMatching(`[ \t\n\r#:a'"-]{0,8}`),
		rapid.SampledFrom([]string{"true", "no", "null", "~", "1", "0x10", "1e3", "010", "2027-01-01", "<<", "*a", ".inf", ""}))
	rapid.Check(t, func(t *rapid.T) {
		body := map[string]any{
			text.Draw(t, "key"): []any{text.Draw(t, "text"), rapid.Int64().Draw(t, "int"), rapid.Float64Range(-1e9, 1e9).Draw(t, "float"), nil, true, map[string]any{}},
		}
		written, err := json.Marshal(map[string]any{
			"name": "c", "params": map[string]string{"p": "map"}, "checks": []any{map[string]string{"name": "n", "expect": "size(s) == 1"}},
			"sources":  map[string]any{"s": map[string]any{"http": map[string]any{"url": "https://pay.example/"}}},
			"schedule": map[string]any{"cron": "0 6 * * *", "timezone": "UTC", "params": map[string]any{"p": body}},
		})
		if err != nil {
			t.Fatal(err)
		}
		want, err := rungs.Format.Parse("", written)
		if err != nil {
			t.Skip(err)
		}
		shown, err := contractYAML(want.Canonical())
		if err != nil {
			t.Fatal(err)
		}
		if got, err := rungs.Format.Parse("", []byte(shown)); err != nil || got.Digest != want.Digest {
			t.Fatalf("%s is shown as\n%s\nwhich reads back differently: %v", want.Canonical(), shown, err)
		}
	})
}
