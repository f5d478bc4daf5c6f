package main

import (
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/readback/readback/internal/authoring/draft"
	"github.com/readback/readback/verifiers"
)

// draftFlags say how to reach the address that draft or teach is given.
type draftFlags struct {
	request draft.Request
	params  pairs
	config  verifiers.Config
}

func (f *draftFlags) register(cmd *cobra.Command, param string) {
	cmd.Flags().Var(&f.params, "param", param)
	cmd.Flags().StringArrayVar(&f.request.Headers, "header", nil, `a header for an API, as "Name: value"; a key in it becomes a secret. Repeat it for more`)
	cmd.Flags().StringVar(&f.request.AWS, "aws", "", "sign requests for a `SERVICE/REGION`, such as s3/us-east-1, with the secrets AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
	cmd.Flags().StringVar(&f.request.Items, "items", "", "where the rows are, if the wrong ones were picked: a path such as body.data, or a page's CSS selector")
	cmd.Flags().BoolVar(&f.request.Page, "page", false, "read the address in a browser, whatever it answers an API's client")
	cmd.Flags().StringVar(&f.request.Login, "login", "", "the saved login to open a page with")
	cmd.Flags().StringArrayVar(&f.request.Origins, "origin", nil, "another origin that the page may load from; repeat it for more")
	verifierFlags(cmd, &f.config)
}

func (f *draftFlags) open(address string) (*draft.Drafter, error) {
	f.request.URL, f.request.Params, f.request.Environ = address, f.params, os.Environ()
	return draft.Open(f.config, f.request)
}

func draftCommand() *cobra.Command {
	var out output
	var flags draftFlags
	cmd := &cobra.Command{
		Use: "draft URL", Short: "Read an API or a page, and print a source for it", Args: arguments(1, 1),
		Long: `Read an API or a page, and print a source for it.

It tries the usual ways of paging, with GET only, and writes what the replies bear out. Keys in the address or a header become secrets.
It exits 2 if it could not confirm that the source gives all of its rows. The first line then says what to do.`,
		Example: "  readback draft https://pay.example/v1/refunds --header \"Authorization: Bearer $KEY\"\n  readback draft https://portal.example/orders --login portal",
		RunE: func(cmd *cobra.Command, args []string) error {
			drafter, err := flags.open(args[0])
			if err != nil {
				return err
			}
			defer drafter.Close()
			drafted, err := drafter.Draft(cmd.Context())
			if err != nil {
				return err
			}
			if err := show(out, drafted, func(w io.Writer, d draft.Draft) { _, _ = io.WriteString(w, d.Text()) }); err != nil || drafted.Doubt == "" {
				return err
			}
			warn("the source is not confirmed; the draft says why")
			return exitUnknown
		},
	}
	flags.register(cmd, "a value that differs from run to run; in the address it becomes a variable")
	out.register(cmd)
	return cmd
}
