package bus

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// A request that reaches a cluster during an election is dropped without a word, so it is soon sent again.
	shortAttempt = time.Second
	longAttempt  = 3 * time.Second
	retryPause   = 100 * time.Millisecond
	// patience outlasts an election of NATS's, which takes up to nine seconds, and a second one after a split vote.
	patience = 30 * time.Second

	codeNoPeers     jetstream.ErrorCode = 10005
	codeUnavailable jetstream.ErrorCode = 10008
	codeOffline     jetstream.ErrorCode = 10118
)

// ErrLeaderless means that a stream's state came from a replica, which may lag.
var ErrLeaderless = errors.New("the stream has no leader at the moment")

// Patiently repeats a request while the cluster elects a leader. A try that got no answer may have been carried out.
func Patiently[T any](ctx context.Context, request func(context.Context) (T, error)) (T, error) {
	return repeat(ctx, longAttempt, request)
}

// Briskly is [Patiently] for a small request that a new writer is waiting on.
func Briskly[T any](ctx context.Context, request func(context.Context) (T, error)) (T, error) {
	return repeat(ctx, shortAttempt, request)
}

func repeat[T any](ctx context.Context, attemptTimeout time.Duration, request func(context.Context) (T, error)) (T, error) {
	return backoff.Retry(ctx, func() (T, error) {
		ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
		defer cancel()
		reply, err := request(ctx)
		if err != nil && !passing(err) {
			err = backoff.Permanent(err)
		}
		return reply, err
	}, backoff.WithBackOff(backoff.NewConstantBackOff(retryPause)), backoff.WithMaxElapsedTime(patience))
}

func passing(err error) bool {
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok {
		return refusal.ErrorCode == codeNoPeers || refusal.ErrorCode == codeUnavailable || refusal.ErrorCode == codeOffline
	}
	return errors.Is(err, context.DeadlineExceeded) || errors.Is(err, nats.ErrTimeout) ||
		errors.Is(err, jetstream.ErrNoStreamResponse) || errors.Is(err, ErrLeaderless)
}

// Led refuses what a stream said of itself while it had no leader.
func Led(info *jetstream.StreamInfo) error {
	if info.Cluster != nil && info.Cluster.Leader == "" {
		return ErrLeaderless
	}
	return nil
}

// StreamInfo gives a stream's state, or [ErrLeaderless].
func StreamInfo(ctx context.Context, stream jetstream.Stream) (*jetstream.StreamInfo, error) {
	info, err := stream.Info(ctx)
	if err != nil {
		return nil, err
	}
	return info, Led(info)
}

// OpenStream finds a stream, as its leader sees it.
func OpenStream(ctx context.Context, js jetstream.JetStream, name string) (jetstream.Stream, error) {
	return Briskly(ctx, func(ctx context.Context) (jetstream.Stream, error) {
		stream, err := js.Stream(ctx, name)
		if err != nil {
			return nil, err
		}
		return stream, Led(stream.CachedInfo())
	})
}

// GrowStream gives a stream at least so many copies. It never takes one away.
func GrowStream(ctx context.Context, js jetstream.JetStream, config jetstream.StreamConfig, replicas int) error {
	if config.Replicas >= replicas {
		return nil
	}
	config.Replicas = replicas
	_, err := js.UpdateStream(ctx, config)
	return err
}

// OpenBucket opens a bucket, creating it if need be, from the name, history, TTL and replicas in config.
// Only its leader answers reads: a replica that lags would bring back an ended session or a spent token.
func OpenBucket(ctx context.Context, js jetstream.JetStream, config jetstream.KeyValueConfig) (jetstream.KeyValue, error) {
	// The library's own way to create a bucket always lets replicas answer.
	layout := jetstream.StreamConfig{
		Name: StreamOf(config.Bucket), Subjects: []string{SubjectOf(config.Bucket, ">")}, Replicas: config.Replicas,
		MaxMsgsPerSubject: int64(max(config.History, 1)), MaxAge: config.TTL,
		Discard: jetstream.DiscardNew, AllowRollup: true, DenyDelete: true,
	}
	bucket, err := Briskly(ctx, func(ctx context.Context) (jetstream.KeyValue, error) {
		stream, err := js.Stream(ctx, layout.Name)
		if errors.Is(err, jetstream.ErrStreamNotFound) {
			stream, err = js.CreateStream(ctx, layout)
		}
		if err == nil {
			err = GrowStream(ctx, js, stream.CachedInfo().Config, config.Replicas)
		}
		if err != nil {
			return nil, err
		}
		return js.KeyValue(ctx, config.Bucket)
	})
	if err != nil && config.Replicas > 1 {
		err = fmt.Errorf("%w (%d copies are wanted, each on a node that is up; --replicas sets another number)", err, config.Replicas)
	}
	return bucket, err
}

// StreamOf names the stream that holds a bucket.
func StreamOf(bucket string) string { return "KV_" + bucket }

// SubjectOf names the subject that holds a key.
func SubjectOf(bucket, key string) string { return "$KV." + bucket + "." + key }
