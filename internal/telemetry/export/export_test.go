package export

import (
	"strings"
	"testing"
)

func TestEndpoint(t *testing.T) {
	const base, whole = "OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"
	type variables = map[string]string
	for _, c := range []struct {
		flag          string
		set           variables
		want, refusal string
	}{
		{set: variables{base: " "}},
		{flag: "http://a.example:4318", set: variables{whole: "http://b.example"}, want: "http://a.example:4318/v1/traces"},
		{flag: "https://a.example/otlp/v1/traces/", want: "https://a.example/otlp/v1/traces"},
		{set: variables{base: "http://a.example/\n"}, want: "http://a.example/v1/traces"},
		{set: variables{base: "http://a.example", whole: "http://b.example"}, want: "http://b.example/"},
		{flag: "http://a.example", set: variables{"OTEL_SDK_DISABLED": "TRUE"}},
		{set: variables{base: "http://a.example", "OTEL_TRACES_EXPORTER": "none"}},
		{flag: "a.example:4318", refusal: "--otlp-endpoint must be a URL"},
		{set: variables{base: "http://:4318"}, refusal: base + " must be a URL"},
		{flag: "http://me:hidden@a.example", refusal: "takes no password"},
	} {
		for _, name := range []string{base, whole, "OTEL_SDK_DISABLED", "OTEL_TRACES_EXPORTER"} {
			t.Setenv(name, c.set[name])
		}
		got, err := Config{Endpoint: c.flag}.endpoint()
		if got != c.want || (err == nil) != (c.refusal == "") || err != nil && (!strings.Contains(err.Error(), c.refusal) || strings.Contains(err.Error(), "hidden")) {
			t.Errorf("%+v gave %q, %v", c, got, err)
		}
	}
}
