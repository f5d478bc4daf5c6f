// Package export sends Readback's own spans to an OTLP endpoint.
package export

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
)

const (
	tracesPath   = "/v1/traces"
	flushTimeout = 2 * time.Second
)

// Config is what the OTEL_ variables do not say.
type Config struct {
	// Endpoint is a base URL. It comes before the variables.
	Endpoint         string
	Service, Version string
	Log              *slog.Logger
}

// Start gives a nil provider unless an endpoint is named. Stop sends the spans that are left, if that is quick.
func Start(ctx context.Context, config Config) (provider trace.TracerProvider, stop func(), err error) {
	endpoint, err := config.endpoint()
	if endpoint == "" || err != nil {
		return nil, func() {}, err
	}
	var exporter sdktrace.SpanExporter
	switch protocol := cmp.Or(variable("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL"), variable("OTEL_EXPORTER_OTLP_PROTOCOL")); protocol {
	case "", "http/protobuf":
		exporter, err = otlptracehttp.New(ctx, otlptracehttp.WithEndpointURL(endpoint))
	case "grpc":
		exporter, err = otlptracegrpc.New(ctx, otlptracegrpc.WithEndpointURL(endpoint))
	default:
		err = fmt.Errorf("OTEL_EXPORTER_OTLP_PROTOCOL must be http/protobuf or grpc, not %q", protocol)
	}
	if err != nil {
		return nil, nil, err
	}
	// No process detector: the command line may hold a token.
	about, err := resource.New(ctx, resource.WithHost(), resource.WithTelemetrySDK(),
		resource.WithAttributes(attribute.String("service.name", config.Service), attribute.String("service.version", config.Version)), resource.WithFromEnv())
	if err != nil {
		return nil, nil, errors.Join(fmt.Errorf("OTEL_RESOURCE_ATTRIBUTES: %w", err), exporter.Shutdown(ctx))
	}
	sdk := sdktrace.NewTracerProvider(sdktrace.WithResource(about), sdktrace.WithBatcher(&logged{SpanExporter: exporter, log: config.Log}))
	return sdk, func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushTimeout)
		defer cancel()
		if err := sdk.Shutdown(ctx); err != nil {
			config.Log.Warn("Readback's last spans were not exported", "cause", err)
		}
	}, nil
}

func variable(name string) string { return strings.TrimSpace(os.Getenv(name)) }

// endpoint gives the whole URL to post to. The exporters would put localhost in place of one that they cannot read.
func (c Config) endpoint() (string, error) {
	if strings.EqualFold(variable("OTEL_SDK_DISABLED"), "true") || strings.EqualFold(variable("OTEL_TRACES_EXPORTER"), "none") {
		return "", nil
	}
	const whole, base = "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "OTEL_EXPORTER_OTLP_ENDPOINT"
	for _, from := range []struct{ name, text string }{{"--otlp-endpoint", strings.TrimSpace(c.Endpoint)}, {whole, variable(whole)}, {base, variable(base)}} {
		if from.text == "" {
			continue
		}
		address, err := url.Parse(from.text)
		if err != nil || address.Scheme != "http" && address.Scheme != "https" || address.Hostname() == "" {
			return "", fmt.Errorf("%s must be a URL such as http://collector:4318", from.name)
		}
		if address.User != nil || address.RawQuery != "" {
			return "", fmt.Errorf("%s takes no password or query; put credentials in OTEL_EXPORTER_OTLP_HEADERS", from.name)
		}
		if from.name != whole {
			address.Path = strings.TrimSuffix(strings.TrimRight(address.Path, "/"), tracesPath) + tracesPath
		}
		address.Path = cmp.Or(address.Path, "/")
		return address.String(), nil
	}
	return "", nil
}

// logged tells of an outage once, in the process's own log. The SDK calls it from one goroutine at a time.
type logged struct {
	sdktrace.SpanExporter
	log     *slog.Logger
	failing bool
}

func (l *logged) ExportSpans(ctx context.Context, spans []sdktrace.ReadOnlySpan) error {
	err := l.SpanExporter.ExportSpans(ctx, spans)
	if err != nil && !l.failing {
		l.log.Warn("Readback's own spans are dropped until their endpoint takes them", "cause", err)
	}
	l.failing = err != nil
	return nil
}
