package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"time"

	"filippo.io/age"
	"github.com/spf13/cobra"

	"github.com/readback/readback/internal/backup"
	"github.com/readback/readback/internal/datadir"
	"github.com/readback/readback/internal/engine/progress"
	"github.com/readback/readback/internal/present/say"
	"github.com/readback/readback/internal/server"
)

// maxKeyFile bounds a file of identities, or a passphrase.
const maxKeyFile = 1 << 20

// stores is the flags that say where an installation is kept.
type stores struct {
	server.Config
	dsn string
}

func (s *stores) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&s.dsn, "clickhouse", "", "the ClickHouse DSN that serve is given")
	cmd.Flags().StringVar(&s.EngineLibrary, "engine-library", "", "the libchdb.so that serve is given")
	caFlag(cmd, &s.Trust.CA)
}

func (s *stores) settle() (err error) {
	s.Log, s.Progress = slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn})), os.Stderr
	if err := s.Trust.Check(); err != nil {
		return err
	}
	if s.ClickHouse, err = parseClickHouse(s.dsn); err == nil {
		s.ClickHouse, err = s.Trust.ClickHouse(s.ClickHouse)
	}
	return err
}

func backupCommand() *cobra.Command {
	var from stores
	var out output
	var recipients []string
	var passphraseFile string
	cmd := &cobra.Command{
		Use: "backup FILE", Short: "Copy the records, keys and logins into one file, while the server runs or not", Args: arguments(1, 1),
		Long: "Copy the records, keys and logins into one new file, or to standard output for \"-\".\nIt takes access to the data folder; no token will do.",
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			line := progress.OnTerminal(os.Stderr, "rows copied")
			defer line.End()
			to := backup.Output{Progress: line.Show}
			if to.Recipients, err = backupRecipients(recipients, passphraseFile); err != nil {
				return err
			}
			if err := from.settle(); err != nil {
				return err
			}
			if from.Data == "" {
				local, err := datadir.Find("", "")
				if err != nil && !errors.Is(err, datadir.ErrNoServer) {
					return err
				}
				from.Data = cmp.Or(string(local.Dir), datadir.Default())
			}
			write := func(w io.Writer) error { return server.Backup(cmd.Context(), from.Config, w) }
			var m backup.Manifest
			switch {
			case args[0] != "-" && inFolder(from.Data, args[0]):
				err = fmt.Errorf("%s is inside the data folder, and would be lost with it; name a file elsewhere", args[0])
			case args[0] != "-":
				m, err = to.Save(args[0], write)
			case progress.IsTerminal(os.Stdout):
				err = errors.New("a backup is not for a terminal; name a file, or redirect it")
			default:
				out.Writer = os.Stderr
				m, err = to.Copy(os.Stdout, write)
			}
			if line.End(); err != nil {
				return err
			}
			return show(out, m, func(w io.Writer, m backup.Manifest) {
				fmt.Fprintf(w, "Backed up %s as of %s.\n", say.Plain(from.Data), m.TakenAt.Format(time.RFC3339))
				printLeftOut(w, m)
				if len(to.Recipients) == 0 {
					fmt.Fprintln(w, "The backup is not encrypted, and has the signing key and every login. --recipient encrypts it.")
				}
			})
		},
	}
	from.register(cmd)
	out.register(cmd)
	cmd.Flags().StringVar(&from.Data, "data", "", "the data folder (default: the local server's)")
	cmd.Flags().StringVar(&from.NATS, "nats", "", "the NATS URL that serve is given")
	natsCertFlags(cmd, &from.Trust)
	cmd.Flags().StringSliceVar(&recipients, "recipient", nil, "encrypt for this age public key; repeat it for more")
	cmd.Flags().StringVar(&passphraseFile, "passphrase-file", "", "encrypt with the passphrase in this file")
	return cmd
}

func inFolder(folder, path string) bool {
	folder, folderErr := filepath.Abs(folder)
	path, pathErr := filepath.Abs(path)
	return folderErr == nil && pathErr == nil && strings.HasPrefix(path, folder+string(filepath.Separator))
}

func printLeftOut(w io.Writer, m backup.Manifest) {
	if len(m.LeftOut) > 0 {
		fmt.Fprintln(w, "Left out, as too large or no plain file:", say.Plain(strings.Join(m.LeftOut, ", ")))
	}
}

func backupRecipients(keys []string, passphraseFile string) (recipients []age.Recipient, _ error) {
	if passphraseFile != "" {
		if len(keys) > 0 {
			return nil, errors.New("give --recipient or --passphrase-file, not both")
		}
		passphrase, err := readPassphrase(passphraseFile)
		if err != nil {
			return nil, err
		}
		recipient, err := age.NewScryptRecipient(passphrase)
		return []age.Recipient{recipient}, err
	}
	for _, key := range keys {
		parsed, err := age.ParseRecipients(strings.NewReader(strings.TrimSpace(key)))
		if err != nil { // its message may quote a private key
			return nil, errors.New("--recipient must be an age public key, which begins with age1")
		}
		recipients = append(recipients, parsed...)
	}
	return recipients, nil
}

func backupIdentities(identityFile, passphraseFile string) ([]age.Identity, error) {
	switch {
	case identityFile != "" && passphraseFile != "":
		return nil, errors.New("give --identity or --passphrase-file, not both")
	case passphraseFile != "":
		passphrase, err := readPassphrase(passphraseFile)
		if err != nil {
			return nil, err
		}
		identity, err := age.NewScryptIdentity(passphrase)
		return []age.Identity{identity}, err
	case identityFile != "":
		text, err := readKeyText(identityFile)
		if err != nil {
			return nil, err
		}
		identities, err := age.ParseIdentities(strings.NewReader(text))
		if err != nil {
			return nil, fmt.Errorf("%s is not a file of age private keys, such as age-keygen writes", identityFile)
		}
		return identities, nil
	}
	return nil, nil
}

// readKeyText leaves out what editors put around a text.
func readKeyText(path string) (string, error) {
	data, err := readWhole(path, maxKeyFile)
	return strings.TrimRight(strings.TrimPrefix(string(data), "\ufeff"), "\r\n"), err
}

func readPassphrase(path string) (string, error) {
	text, err := readKeyText(path)
	if err == nil && (strings.TrimSpace(text) == "" || strings.ContainsAny(text, "\n\x00")) {
		err = fmt.Errorf("%s must hold a passphrase, as one line of UTF-8", path)
	}
	return text, err
}

func restoreCommand() *cobra.Command {
	var to stores
	var terms backup.Target
	var out output
	var identityFile, passphraseFile, checkpointFile string
	var checkOnly bool
	cmd := &cobra.Command{
		Use: "restore FILE", Short: "Make a new data folder from a backup", Args: arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if checkOnly && checkpointFile != "" {
				return errors.New("--check does not compare a --checkpoint; restore into a spare folder for that")
			}
			if err := to.settle(); err != nil {
				return err
			}
			defer func() {
				if err != nil { // an interrupted reading is no damaged file
					err = cmp.Or(context.Cause(cmd.Context()), err)
				}
			}()
			identities, err := backupIdentities(identityFile, passphraseFile)
			if err != nil {
				return err
			}
			if checkpointFile != "" {
				if terms.Checkpoint, err = readFile(checkpointFile, maxSignedFile); err != nil {
					return err
				}
			}
			file, done, err := openInput(args[0])
			if err != nil {
				return err
			}
			defer done()
			defer context.AfterFunc(cmd.Context(), func() { _ = file.Close() })() // an interrupt ends the reading
			plain, err := backup.Decrypt(file, identities)
			if err != nil {
				return err
			}
			r, err := backup.Open(plain)
			if err != nil {
				return err
			}
			if checkOnly {
				return checkBackup(r, out)
			}
			line := progress.OnTerminal(os.Stderr, "rows restored")
			r.Progress = line.Show
			restored, err := server.Restore(cmd.Context(), to.Config, terms, r)
			if line.End(); err != nil {
				return err
			}
			return show(out, restored, func(w io.Writer, r backup.Restored) { printRestored(w, to.Data, r) })
		},
	}
	to.register(cmd)
	out.register(cmd)
	flags := cmd.Flags()
	flags.StringVar(&to.Data, "data", datadir.Default(), "the folder to fill, which must be new or empty")
	flags.StringVar(&identityFile, "identity", "", "decrypt with the age private key in this file")
	flags.StringVar(&passphraseFile, "passphrase-file", "", "decrypt with the passphrase in this file")
	flags.StringVar(&checkpointFile, "checkpoint", "", "refuse a backup whose log does not reach this checkpoint")
	flags.BoolVar(&terms.RevokeTokens, "revoke-tokens", false, "revoke every restored token; the next start writes a new admin's")
	flags.BoolVar(&checkOnly, "check", false, "only check that the file is whole, and restore nothing")
	return cmd
}

func checkBackup(r *backup.Reader, out output) error {
	line := progress.OnTerminal(os.Stderr, "rows checked")
	r.Progress = line.Show
	err := r.Check()
	if line.End(); err != nil {
		return err
	}
	return show(out, r.Manifest, func(w io.Writer, m backup.Manifest) {
		fmt.Fprintf(w, "The backup of %s is whole. Nothing was restored.\n", m.TakenAt.Format(time.RFC3339))
	})
}

func printRestored(w io.Writer, data string, r backup.Restored) {
	fmt.Fprintf(w, "Restored %s as of %s. Runs: %d. Leaves of the log: %d.\n", say.Plain(data), r.TakenAt.Format(time.RFC3339), r.Runs, r.Leaves)
	printLeftOut(w, r.Manifest)
	fmt.Fprintln(w, "Later records are not here, and content that was erased since is back. Never run this beside the server that it came from.")
	if len(r.Tokens) > 0 {
		fmt.Fprintln(w, "These tokens are suspended, as they may have been revoked since:", say.Plain(strings.Join(r.Tokens, ", ")))
	}
	fmt.Fprintln(w, "Every promotion is held. Start the server, which writes a new admin.token, and then run `readback confirm`.")
}
