package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"

	"github.com/spf13/cobra"

	"github.com/readback/readback"
	"github.com/readback/readback/client"
	"github.com/readback/readback/internal/present/terminal"
	"github.com/readback/readback/receipts"
	"github.com/readback/readback/receipts/audit"
	"github.com/readback/readback/receipts/pack"
)

// maxSignedFile is well above the largest receipt or subject that a server makes.
const maxSignedFile = 16 << 20

func (s session) download(ctx context.Context, path string) error {
	data, err := s.Bytes(ctx, http.MethodGet, path, nil)
	if err == nil {
		_, err = s.Write(data)
	}
	return err
}

func receiptCommand() *cobra.Command {
	var subject bool
	var n int
	const short = "Print a run's signed receipt"
	cmd := calling(&cobra.Command{Use: "receipt RUN", Short: short, Long: short + "." + runArgument, Args: arguments(1, 1)},
		func(ctx context.Context, s session, args []string) error {
			if subject {
				return s.download(ctx, client.RunPath(runID(args[0]), fmt.Sprintf("/subject?n=%d", n)))
			}
			return s.download(ctx, client.RunPath(runID(args[0]), fmt.Sprintf("/receipt?n=%d", n)))
		})
	cmd.Flags().BoolVar(&subject, "subject", false, "print the params and claim that the receipt is about instead")
	cmd.Flags().IntVar(&n, "number", 0, "which of the run's receipts, from 1 (default: the newest)")
	return cmd
}

func keyCommand() *cobra.Command {
	cmd := calling(&cobra.Command{Use: "key [ID]", Short: "Print the public key that receipts are signed with", Args: arguments(0, 1)},
		func(ctx context.Context, s session, args []string) error {
			return s.download(ctx, "/v1/public-key?"+url.Values{"id": args}.Encode())
		})
	cmd.AddCommand(rotateCommand())
	return cmd
}

// verification is what `verify` found.
type verification struct {
	receipts.Predicate
	Digest string `json:"digest"`
	// Superseded is the run's newest receipt, if the server was asked and that is another one.
	Superseded *readback.Receipt `json:"superseded_by,omitempty"`
	NotChecked []string          `json:"not_checked"`
}

// verifyFlags is how `verify` was called.
type verifyFlags struct {
	out                      output
	server                   target
	key, subject, checkpoint string
}

func verifyCommand() *cobra.Command {
	var f verifyFlags
	cmd := &cobra.Command{
		Use: "verify FILE", Short: "Check a receipt, a pack, a registration or a decision", Args: arguments(1, 1),
		Long: "Check a receipt, a pack, a registration or a decision, and exit with what it says.\n" +
			"With --key alone it works offline. Otherwise it also asks the server whether a receipt still stands.",
		RunE: func(cmd *cobra.Command, args []string) error {
			file, err := readSigned(args[0])
			if err != nil {
				return err
			}
			if err := f.verify(cmd.Context(), file); err != nil {
				return fmt.Errorf("%s: %w", args[0], err)
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&f.key, "key", "", "the public key to trust, as PEM")
	cmd.Flags().StringVar(&f.subject, "subject", "", "also check that the receipt is about this file, from receipt --subject")
	cmd.Flags().StringVar(&f.checkpoint, "checkpoint", "", "a checkpoint kept earlier, which the pack's log must begin with")
	f.server.register(cmd)
	f.out.register(cmd)
	return cmd
}

func (f *verifyFlags) verify(ctx context.Context, file []byte) error {
	if pack.Is(file) {
		return f.pack(ctx, file)
	}
	if f.checkpoint != "" {
		return errors.New("this is not a pack, so it has no proof to hold against --checkpoint")
	}
	if kind := receipts.TypeHint(file); kind == receipts.RegistrationType || kind == receipts.DecisionType {
		return f.promotion(ctx, file, kind)
	}
	return f.receipt(ctx, file)
}

func (f *verifyFlags) receipt(ctx context.Context, bundle []byte) error {
	key, server, err := f.keyOf(ctx, bundle)
	if err != nil {
		return err
	}
	statement, err := receipts.Verify(bundle, key)
	if err != nil {
		return err
	}
	var v verification
	if f.offline() {
		v.NotChecked = append(v.NotChecked, "whether a later receipt supersedes it (give --url)")
	} else if v.Superseded, err = server.SupersededBy(ctx, statement); err != nil {
		return err
	}
	if f.key == "" {
		v.NotChecked = append(v.NotChecked, "that the server's key is one that you trust (give --key and --url)")
	}
	if f.subject == "" {
		v.NotChecked = append(v.NotChecked, "which params and output it is about (give --subject)")
	} else if err := checkSubject(statement, f.subject); err != nil {
		return err
	}
	v.Predicate, v.Digest = statement.Predicate, statement.Digest
	if err := show(f.out, v, printVerification); err != nil {
		return err
	}
	if v.Superseded != nil {
		return exitWith(&v.Superseded.Verdict)
	}
	return exitWith(&v.Verdict)
}

func (f *verifyFlags) offline() bool { return f.key != "" && f.server.url == "" && f.server.data == "" }

// keyOf gives the key to check a bundle with. It connects only if a server is named, or is needed for its key.
func (f *verifyFlags) keyOf(ctx context.Context, bundle []byte) (key []byte, server audit.Server, err error) {
	if _, err := receipts.KeyHint(bundle); err != nil {
		return nil, server, err
	}
	if f.key != "" {
		if server.Key, err = os.ReadFile(f.key); err != nil || f.offline() {
			return server.Key, server, err
		}
	}
	if server.API, err = f.server.connect(); err != nil {
		return nil, server, fmt.Errorf("%w. With --key and no server, a file is checked offline", err)
	}
	key, err = server.KeyFor(ctx, bundle)
	return key, server, err
}

func checkSubject(statement *receipts.Statement, path string) error {
	subject, err := readFile(path, maxSignedFile)
	if err != nil {
		return err
	}
	if err := statement.CheckSubject(subject); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

func printVerification(w io.Writer, v verification) {
	if v.Superseded != nil {
		fmt.Fprintf(w, "%s  A later receipt supersedes this one, which says:\n\n", v.Superseded.Verdict)
	}
	terminal.Statement(w, v.Predicate)
	terminal.Lines(w, "Not checked", v.NotChecked)
}
