package main

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/url"
	"os"
	"slices"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/open-telemetry/opentelemetry-collector-contrib/exporter/clickhouseexporter"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/exporter"
	"go.opentelemetry.io/collector/processor"
	"go.opentelemetry.io/collector/processor/batchprocessor"
	"go.opentelemetry.io/collector/receiver"
	"go.opentelemetry.io/collector/receiver/otlpreceiver"

	"github.com/readback/readback/internal/engine"
)

const (
	// collectCommand is the hidden first argument that makes this binary an OpenTelemetry Collector.
	collectCommand = "__collect"
	collectorBatch = 20_000
)

// collect runs the Collector's pipeline, from OTLP to an engine of its own, until its input ends.
func collect(ctx context.Context, data, library string) (err error) {
	e, err := engine.Start(ctx, engine.Config{Dir: data, Library: library, Public: true})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, e.Close()) }()
	options := e.Options()
	conn, err := clickhouse.Open(options)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := conn.Exec(ctx, "CREATE DATABASE otel"); err != nil {
		return err
	}
	dsn := url.URL{Scheme: "tcp", User: url.UserPassword(options.Auth.Username, options.Auth.Password), Host: options.Addr[0], Path: "/otel"}
	overHTTP, httpErr := freeAddress(ctx)
	overGRPC, grpcErr := freeAddress(ctx)
	if err := errors.Join(httpErr, grpcErr); err != nil {
		return err
	}
	pipeline, err := collectorPipeline(ctx, overHTTP, overGRPC, dsn.String())
	if err != nil {
		return err
	}
	for _, part := range slices.Backward(pipeline) {
		if err := part.Start(ctx, componenttest.NewNopHost()); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, part.Shutdown(ctx)) }()
	}
	// The embedded engine syncs every table's writes. The Collector would not have it so on a stock ClickHouse.
	for _, table := range []string{"otel_traces", "otel_traces_trace_id_ts"} {
		if err := conn.Exec(ctx, "ALTER TABLE otel."+table+" MODIFY SETTING fsync_after_insert = 0, fsync_part_directory = 0, min_rows_to_fsync_after_merge = 0"); err != nil {
			return err
		}
	}
	if err := json.NewEncoder(os.Stdout).Encode(access{URL: "http://" + overHTTP, GRPC: overGRPC, DSN: dsn.String()}); err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, os.Stdin)
	return err
}

// collectorPipeline gives the receiver, the processor and the exporter. Settings that are not named keep their defaults.
func collectorPipeline(ctx context.Context, overHTTP, overGRPC, dsn string) ([]component.Component, error) {
	type section = map[string]any
	receivers, processors, exporters := otlpreceiver.NewFactory(), batchprocessor.NewFactory(), clickhouseexporter.NewFactory()
	receiving, batching, exporting := receivers.CreateDefaultConfig(), processors.CreateDefaultConfig(), exporters.CreateDefaultConfig()
	if err := errors.Join(
		confmap.NewFromStringMap(section{"protocols": section{"http": section{"endpoint": overHTTP}, "grpc": section{"endpoint": overGRPC}}}).Unmarshal(receiving),
		confmap.NewFromStringMap(section{"send_batch_size": collectorBatch}).Unmarshal(batching),
		// Compression only costs time on loopback, and an insert that timed out would be made twice.
		confmap.NewFromStringMap(section{"endpoint": dsn, "database": "otel", "async_insert": false, "compress": "none", "timeout": "2m"}).Unmarshal(exporting),
	); err != nil {
		return nil, err
	}
	quiet := componenttest.NewNopTelemetrySettings()
	export, err := exporters.CreateTraces(ctx, exporter.Settings{ID: component.NewID(exporters.Type()), TelemetrySettings: quiet}, exporting)
	if err != nil {
		return nil, err
	}
	batch, err := processors.CreateTraces(ctx, processor.Settings{ID: component.NewID(processors.Type()), TelemetrySettings: quiet}, batching, export)
	if err != nil {
		return nil, err
	}
	receive, err := receivers.CreateTraces(ctx, receiver.Settings{ID: component.NewID(receivers.Type()), TelemetrySettings: quiet}, receiving, batch)
	return []component.Component{receive, batch, export}, err
}

// freeAddress is for the receiver, which does not tell what port it was given.
func freeAddress(ctx context.Context) (string, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", anyLoopback)
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}
