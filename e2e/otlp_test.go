package e2e

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/propagation"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/readback/readback"
	"github.com/readback/readback/api/rpc"
	"github.com/readback/readback/client"
	"github.com/readback/readback/ingest/otlp"
	"github.com/readback/readback/internal/present/terminal"
	"github.com/readback/readback/internal/server"
	"github.com/readback/readback/internal/testkit/must"
	"github.com/readback/readback/internal/testkit/npm"
	"github.com/readback/readback/internal/testkit/servertest"
)

const sendFromNode = `
import { TracerProvider, SimpleSpanProcessor } from "@opentelemetry/sdk-trace";
import { resourceFromAttributes } from "@opentelemetry/resources";
import { OTLPTraceExporter as AsJSON } from "@opentelemetry/exporter-trace-otlp-http";
import { OTLPTraceExporter as AsProtobuf } from "@opentelemetry/exporter-trace-otlp-proto";
const resource = resourceFromAttributes({ "service.name": "shop" }, { schemaUrl: "https://schemas.example/1" });
for (const Exporter of [AsJSON, AsProtobuf]) {
  const provider = new TracerProvider({ resource, spanProcessors: [new SimpleSpanProcessor({ exporter: new Exporter() })] });
  const span = provider.getTracer("test").startSpan("chat", { attributes: { "gen_ai.request.model": "small", "gen_ai.usage.input_tokens": 7, score: NaN } });
  span.end();
  await provider.forceFlush();
  await provider.shutdown();
  console.log(span.spanContext().traceId);
}`

func TestOfficialSDKsDeliverSpans(t *testing.T) {
	o := newOffice(t)
	agent := o.Token(t, "worker", readback.RoleAgent)
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", o.URL)
	t.Setenv("OTEL_EXPORTER_OTLP_HEADERS", "Authorization=Bearer%20"+agent.Token)

	t.Run("Go", func(t *testing.T) {
		run, err := agent.Open(t.Context(), readback.Opening{
			Contract: "refund", Key: "sdk", Params: []byte(refundParams), Versions: readback.Versions{"model": "small"},
		})
		must.OK(t, err)
		overHTTP, err := otlptracehttp.New(t.Context())
		must.OK(t, err)
		overGRPC, err := otlptracegrpc.New(t.Context())
		must.OK(t, err)
		under := propagation.TraceContext{}.Extract(context.Background(), propagation.MapCarrier{"traceparent": run.Traceparent})
		for model, exporter := range map[string]sdktrace.SpanExporter{"small": overHTTP, "large": overGRPC} {
			provider := sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter))
			_, span := provider.Tracer("test").Start(under, "chat", trace.WithAttributes(
				attribute.String("gen_ai.request.model", model), attribute.Int("gen_ai.usage.input_tokens", 7)))
			span.End()
			must.OK(t, errors.Join(provider.ForceFlush(t.Context()), provider.Shutdown(t.Context())))
		}
		got, err := client.Get[rpc.Trace](t.Context(), agent, client.RunPath(run.ID, "/spans"))
		must.OK(t, err)
		if u := got.Usage; len(got.Spans) != 2 || *u.InputTokens != 14 || u.CostUSD != nil || !slices.Equal(u.UndeclaredModels, []string{"large"}) {
			t.Fatalf("got %+v", got)
		}
		var why strings.Builder
		terminal.Why(&why, run, got)
		for _, want := range []string{"large was called, but", "14 tokens in, output not stated, cost not stated", "ms in a browser"} {
			if !strings.Contains(why.String(), want) {
				t.Errorf("no %q in:\n%s", want, &why)
			}
		}
	})

	t.Run("JavaScript", func(t *testing.T) {
		node := npm.Node(t, npm.Install(t, "@opentelemetry/api@1.10.0", "@opentelemetry/sdk-trace@3.1.1", "@opentelemetry/resources@3.1.1",
			"@opentelemetry/exporter-trace-otlp-http@0.301.2", "@opentelemetry/exporter-trace-otlp-proto@0.301.1"), sendFromNode)
		node.Stderr = t.Output()
		out, err := node.Output()
		must.OK(t, err)
		ids := strings.Fields(string(out))
		if len(ids) != 2 {
			t.Fatalf("the script printed %q", out)
		}
		for _, id := range ids {
			got, err := client.Get[rpc.Trace](t.Context(), agent, "/v1/traces/"+id)
			must.OK(t, err)
			if len(got.Spans) != 1 || *got.Usage.InputTokens != 7 || got.Spans[0].Service != "shop" || got.Spans[0].Gap() != "" {
				t.Errorf("got %+v", got)
			}
		}
	})
}

// A savedTrace is a file, and what loading it must give.
type savedTrace struct {
	file    string
	spans   int
	tokens  int64
	prompts []string
}

func TestSavedTracesLoadWithoutTheirPrompts(t *testing.T) {
	t.Run("our own", func(t *testing.T) {
		loadSaved(t, "../ingest/otlp/testdata", "stock-model-mini", []savedTrace{
			{"plain.json", 1, 0, []string{"behind the boiler"}},
			{"tempo.json", 4, 70, []string{"How many kettles", "copper kettle", "Eleven kettles"}},
			{"protojson.json", 2, 25, []string{"Quote the returns", "Thirty days"}},
		})
	})
	t.Run("public", func(t *testing.T) {
		const folder = "../../shared/data/otlp"
		if _, err := os.Stat(folder); err != nil {
			t.Skip("the saved traces are not in " + folder)
		}
		loadSaved(t, folder, "gpt-4.1-mini", []savedTrace{
			{"spec-trace.json", 1, 0, nil},
			{"tempo-export.json", 86, 4648, []string{"Helm AI Agent", "list all helm", "There are two"}},
			{"openinference-rag.json", 18, 629, []string{"Answer the following", "Meta Platforms Inc"}},
		})
	})
}

// loadSaved wants the model's name kept, and no prompt.
func loadSaved(t *testing.T, folder, model string, files []savedTrace) {
	var store *clickhouse.Options
	s := servertest.Start(t, func(c *server.Config) { store = c.ClickHouse })
	var prompts []string
	var exposed bytes.Buffer
	for _, want := range files {
		data, err := os.ReadFile(filepath.Join(folder, want.file))
		must.OK(t, err)
		for _, prompt := range want.prompts {
			if !bytes.Contains(data, []byte(prompt)) {
				t.Fatalf("%s does not have %q", want.file, prompt)
			}
		}
		prompts = append(prompts, want.prompts...)
		var result rpc.Imported
		for range 2 {
			result, err = otlp.Import(t.Context(), s.Admin.SendSpans, bytes.NewReader(data), func(int) {})
			must.OK(t, err)
		}
		var spans int
		var tokens int64
		for _, id := range result.Traces {
			got, err := client.Get[rpc.Trace](t.Context(), s.Admin, "/v1/traces/"+id)
			must.OK(t, err)
			spans, tokens = spans+len(got.Spans), tokens+*cmp.Or(got.Usage.InputTokens, new(int64))
			if want.spans == 1 && !got.Spans[0].Orphan {
				t.Error("the one span has no parent in its file, but is no orphan")
			}
			body, err := s.Admin.Bytes(t.Context(), http.MethodGet, "/v1/traces/"+id, nil)
			must.OK(t, err)
			exposed.Write(body)
		}
		if result.Spans != want.spans || len(result.Remarks) > 0 || spans != want.spans || tokens != want.tokens {
			t.Errorf("%s: %+v, then %d spans and %d input tokens; want %d and %d", want.file, result, spans, tokens, want.spans, want.tokens)
		}
	}

	rows := everyRow(t, store)
	if !strings.Contains(rows, model) {
		t.Fatal("the search does not reach the spans' attributes")
	}
	exposed.WriteString(rows)
	must.OK(t, filepath.WalkDir(string(s.Dir), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			var data []byte
			data, err = os.ReadFile(path)
			exposed.Write(data)
		}
		if errors.Is(err, fs.ErrNotExist) { // the server is running
			return nil
		}
		return err
	}))
	for _, prompt := range prompts {
		if bytes.Contains(exposed.Bytes(), []byte(prompt)) {
			t.Errorf("%q was kept", prompt)
		}
	}
}

// everyRow gives every column of every table as text, since ClickHouse's own files are compressed.
func everyRow(t *testing.T, options *clickhouse.Options) string {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	conn, err := clickhouse.Open(options)
	must.OK(t, err)
	defer func() { must.OK(t, conn.Close()) }()
	var tables []struct {
		Name string `ch:"name"`
	}
	must.OK(t, conn.Select(ctx, &tables, "SELECT name FROM system.tables WHERE database = currentDatabase()"))
	var all strings.Builder
	for _, table := range tables {
		var text string
		must.OK(t, conn.QueryRow(ctx, "SELECT arrayStringConcat(groupArray(formatRow('TSVRaw', *))) FROM `"+table.Name+"`").Scan(&text))
		all.WriteString(text)
	}
	return all.String()
}
