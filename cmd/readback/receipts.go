package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/readback/readback"
	"github.com/readback/readback/internal/remote"
	"github.com/readback/readback/internal/report"
	"github.com/readback/readback/receipts"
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
				return s.download(ctx, remote.RunPath(runID(args[0]), "/subject"))
			}
			return s.download(ctx, remote.RunPath(runID(args[0]), fmt.Sprintf("/receipt?n=%d", n)))
		})
	cmd.Flags().BoolVar(&subject, "subject", false, "print the record that the receipt attests instead")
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

func verifyCommand() *cobra.Command {
	var out output
	var server target
	var keyPath, subjectPath string
	cmd := &cobra.Command{
		Use: "verify RECEIPT", Short: "Check a receipt's signature, and exit with its verdict", Args: arguments(1, 1),
		Long: "Check a receipt's signature, and exit with its verdict.\nWith --key alone it works offline. Otherwise it also asks the server whether the receipt still stands.",
		RunE: func(cmd *cobra.Command, args []string) error {
			bundle, err := readFile(args[0], maxSignedFile)
			if err != nil {
				return err
			}
			var v verification
			statement, err := v.check(cmd.Context(), bundle, keyPath, server)
			if err != nil {
				return fmt.Errorf("%s: %w", args[0], err)
			}
			if subjectPath == "" {
				v.NotChecked = append(v.NotChecked, "which params and output it is about (give --subject)")
			} else if err := checkSubject(statement, subjectPath); err != nil {
				return err
			}
			v.Predicate, v.Digest = statement.Predicate, statement.Digest
			if err := show(out, v, printVerification); err != nil {
				return err
			}
			if v.Superseded != nil {
				return exitWith(&v.Superseded.Verdict)
			}
			return exitWith(&v.Verdict)
		},
	}
	cmd.Flags().StringVar(&keyPath, "key", "", "the public key to trust, as PEM")
	cmd.Flags().StringVar(&subjectPath, "subject", "", "also check that the receipt attests this file")
	server.register(cmd)
	out.register(cmd)
	return cmd
}

// check verifies the signature. It asks a server only if one is named, or is needed for its key.
func (v *verification) check(ctx context.Context, bundle []byte, keyPath string, server target) (*receipts.Statement, error) {
	hint, err := receipts.KeyHint(bundle)
	if err != nil {
		return nil, err
	}
	var key []byte
	if keyPath != "" {
		if key, err = os.ReadFile(keyPath); err != nil {
			return nil, err
		}
		if server.url == "" && server.data == "" {
			v.NotChecked = append(v.NotChecked, "whether a later receipt supersedes it (give --url)")
			return receipts.Verify(bundle, key)
		}
	}
	client, err := server.connect()
	if err != nil {
		return nil, fmt.Errorf("%w. With --key and no server, a receipt is checked offline", err)
	}
	if keyPath == "" {
		v.NotChecked = append(v.NotChecked, "that the server's key is one that you trust (give --key and --url)")
		if key, err = client.Bytes(ctx, http.MethodGet, "/v1/public-key?id="+url.QueryEscape(hint), nil); err != nil {
			return nil, err
		}
	}
	statement, err := receipts.Verify(bundle, key)
	if err != nil {
		return nil, err
	}
	run, err := client.Run(ctx, statement.Predicate.Run, 0)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(run.Receipts, func(r readback.Receipt) bool { return r.Digest == statement.Digest })
	if i < 0 {
		return nil, fmt.Errorf("the signature holds, but the server has no such receipt for run %s", run.ID)
	}
	if newest := len(run.Receipts) - 1; i < newest {
		v.Superseded = &run.Receipts[newest]
	}
	return statement, nil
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
	report.Statement(w, v.Predicate)
	fmt.Fprintln(w, "\nNot checked")
	for _, what := range v.NotChecked {
		fmt.Fprintln(w, " ", what)
	}
}
