package main

import (
	"context"
	"crypto/rand"
	"os"
	"time"

	"github.com/transparency-dev/formats/log"
	"github.com/transparency-dev/merkle/proof"
	"github.com/transparency-dev/merkle/rfc6962"
	"github.com/transparency-dev/tessera"
	"github.com/transparency-dev/tessera/client"
	"github.com/transparency-dev/tessera/storage/posix"
	"golang.org/x/mod/sumdb/note"
)

const (
	tesseraOrigin = "bench"
	// tesseraCheckpoints is the shortest interval that its POSIX storage allows.
	tesseraCheckpoints = 100 * time.Millisecond
	tesseraBatchAge    = 5 * time.Millisecond
	tesseraPoll        = time.Millisecond
)

// tesseraAppender starts a log in this process, on the same disk as the server's, and reads its files with no network between.
func tesseraAppender(ctx context.Context, s *stage, entries [][]byte) (_ appender, stop func() error, err error) {
	private, public, err := note.GenerateKey(rand.Reader, tesseraOrigin)
	if err != nil {
		return nil, nil, err
	}
	signer, err := note.NewSigner(private)
	if err != nil {
		return nil, nil, err
	}
	verifier, err := note.NewVerifier(public)
	if err != nil {
		return nil, nil, err
	}
	dir, err := os.MkdirTemp(s.dir, "tessera")
	if err != nil {
		return nil, nil, err
	}
	driver, err := posix.New(ctx, posix.Config{Path: dir})
	if err != nil {
		return nil, nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	writer, shutdown, reader, err := tessera.NewAppender(ctx, driver, tessera.NewAppendOptions().
		WithCheckpointSigner(signer).WithCheckpointInterval(tesseraCheckpoints).WithBatching(tessera.DefaultBatchMaxSize, tesseraBatchAge))
	if err != nil {
		cancel()
		return nil, nil, err
	}
	awaiter := tessera.NewPublicationAwaiter(ctx, reader.ReadCheckpoint, tesseraPoll)
	prove := func(placed tessera.IndexFuture, entry []byte) error {
		index, signed, err := awaiter.Await(ctx, placed)
		if err != nil {
			return err
		}
		checkpoint, _, _, err := log.ParseCheckpoint(signed, tesseraOrigin, verifier)
		if err != nil {
			return err
		}
		builder, err := client.NewProofBuilder(ctx, checkpoint.Size, reader.ReadTile)
		if err != nil {
			return err
		}
		hashes, err := builder.InclusionProof(ctx, index.Index)
		if err != nil {
			return err
		}
		return proof.VerifyInclusion(rfc6962.DefaultHasher, index.Index, checkpoint.Size, rfc6962.DefaultHasher.HashLeaf(entry), hashes, checkpoint.Hash)
	}
	add := func(ctx context.Context, i int) (func() error, error) {
		placed := writer.Add(ctx, tessera.NewEntry(entries[i]))
		_, err := placed()
		return func() error { return prove(placed, entries[i]) }, err
	}
	return add, func() error {
		defer cancel()
		return shutdown(ctx)
	}, nil
}
