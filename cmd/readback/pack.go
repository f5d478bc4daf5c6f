package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"

	"github.com/spf13/cobra"

	"github.com/readback/readback"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/present/say"
	"github.com/readback/readback/internal/present/terminal"
	"github.com/readback/readback/receipts"
	"github.com/readback/readback/receipts/audit"
	"github.com/readback/readback/receipts/pack"
)

// savedPack is what `pack` wrote.
type savedPack struct {
	File    string           `json:"file"`
	Bytes   int              `json:"bytes"`
	Run     readback.RunID   `json:"run"`
	Verdict readback.Verdict `json:"verdict"`
	Erased  bool             `json:"erased"`
}

func packCommand() *cobra.Command {
	var path, sincePath string
	const short = "Save a run's receipts, evidence and proofs as one zip"
	cmd := calling(&cobra.Command{Use: "pack RUN", Short: short, Long: short + "." + runArgument, Args: arguments(1, 1)},
		func(ctx context.Context, s session, args []string) error {
			since, err := checkpointSize(sincePath)
			if err != nil {
				return err
			}
			key, err := s.Bytes(ctx, http.MethodGet, "/v1/public-key", nil)
			if err != nil {
				return err
			}
			id, err := s.ownID(ctx, args[0])
			if err != nil {
				return err
			}
			file, err := s.Bytes(ctx, http.MethodGet, client.RunPath(id, fmt.Sprintf("/pack?since=%d", since)), nil)
			if err != nil {
				return err
			}
			path = cmp.Or(path, string(id)+".zip")
			if err := saveNew(path, file); err != nil {
				return err
			}
			found, err := pack.Verify(file, pack.Trust{Key: key})
			if err != nil {
				return fmt.Errorf("%s was saved, but does not hold under the server's own key: %w", path, err)
			}
			return show(s.output, savedPack{path, len(file), found.Run, found.Verdict, found.Erased}, printSavedPack)
		})
	cmd.Flags().StringVarP(&path, "out", "o", "", "the file to make (default: the run's id and .zip)")
	cmd.Flags().StringVar(&sincePath, "since", "", "a checkpoint kept earlier; adds the proof that the log has only grown since")
	return cmd
}

func checkpointSize(path string) (uint64, error) {
	if path == "" {
		return 0, nil
	}
	signed, err := readFile(path, maxSignedFile)
	if err != nil {
		return 0, err
	}
	kept, err := receipts.ParseCheckpointUnsafe(signed)
	if err != nil {
		return 0, fmt.Errorf("%s: %w", path, err)
	}
	return kept.Size, nil
}

// saveNew never replaces a file: an older pack may hold evidence that has since been erased.
func saveNew(path string, data []byte) error {
	err := createFile(path, data)
	if errors.Is(err, os.ErrExist) {
		return fmt.Errorf("%s exists; name another file with --out", path)
	}
	return err
}

func printSavedPack(w io.Writer, p savedPack) {
	fmt.Fprintf(w, "Saved %s (%d bytes): run %s, %s.\n", say.Plain(p.File), p.Bytes, say.Plain(string(p.Run)), p.Verdict)
	if p.Erased {
		fmt.Fprintln(w, "The run was erased, so the pack has only its receipts and their proofs.")
	} else {
		fmt.Fprintln(w, "It holds the run's params, output and evidence in the clear.")
	}
}

// readSigned reads a bundle or a pack, each up to its own limit.
func readSigned(path string) ([]byte, error) {
	file, done, err := openInput(path)
	if err != nil {
		return nil, err
	}
	defer done()
	buffered, limit := bufio.NewReader(file), int64(maxSignedFile)
	if start, _ := buffered.Peek(2); pack.Is(start) { // reading on meets the same error
		if info, err := file.Stat(); err == nil && info.Size() > pack.MaxSize {
			return nil, fmt.Errorf("%s: %w", path, pack.ErrTooLarge)
		}
		limit = pack.MaxSize
	}
	data, err := io.ReadAll(io.LimitReader(buffered, limit+1))
	if int64(len(data)) > limit {
		return nil, errFileTooLarge(path, limit)
	}
	return data, err
}

// packVerification is what `verify` found in a pack.
type packVerification struct {
	*pack.Report
	Superseded *readback.Receipt `json:"superseded_by,omitempty"`
}

func (f *verifyFlags) pack(ctx context.Context, file []byte) (err error) {
	switch {
	case f.key == "":
		return errors.New("a pack is checked against a key that you trust: give --key, as `readback key` prints it")
	case f.subject != "":
		return errors.New("a pack has its own subject; leave out --subject")
	}
	var trust pack.Trust
	if trust.Key, err = readFile(f.key, maxSignedFile); err != nil {
		return err
	}
	if f.checkpoint != "" {
		if trust.Checkpoint, err = readFile(f.checkpoint, maxSignedFile); err != nil {
			return err
		}
	}
	var v packVerification
	if v.Report, err = f.openPack(ctx, file, trust); err != nil {
		return err
	}
	if f.offline() {
		v.NotChecked = append(v.NotChecked, "whether a receipt was issued after the pack was made (give --url)")
	} else if v.Superseded, err = f.supersededBy(ctx, trust.Key, v.Newest().Statement); err != nil {
		return err
	}
	if v.Superseded != nil {
		v.Verdict = v.Superseded.Verdict
	}
	if err := show(f.out, v, printPackVerification); err != nil {
		return err
	}
	return exitWith(&v.Verdict)
}

// openPack asks a server only for a pack that may be older than the trusted key.
func (f *verifyFlags) openPack(ctx context.Context, file []byte, trust pack.Trust) (*pack.Report, error) {
	found, err := pack.Verify(file, trust)
	other, is := errors.AsType[*pack.OtherKeyError](err)
	if !is {
		return found, err
	}
	if f.offline() {
		return nil, fmt.Errorf("%w. Give --url to follow the log's rotations from your key, or check it with the key that it names: `readback key KEY_ID` prints that, from a server that you trust", other)
	}
	remote, err := f.server.connect()
	if err != nil {
		return nil, err
	}
	return audit.Server{API: remote, Key: trust.Key}.OlderPack(ctx, file, trust.Checkpoint, other)
}

func (f *verifyFlags) supersededBy(ctx context.Context, key []byte, st *receipts.Statement) (*readback.Receipt, error) {
	remote, err := f.server.connect()
	if err != nil {
		return nil, err
	}
	return audit.Server{API: remote, Key: key}.SupersededBy(ctx, st)
}

func printPackVerification(w io.Writer, v packVerification) {
	if v.Superseded != nil {
		fmt.Fprintf(w, "%s  A later receipt supersedes this pack, which says:\n\n", v.Superseded.Verdict)
	}
	terminal.Pack(w, v.Report)
}
