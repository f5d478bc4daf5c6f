package main

import (
	"github.com/spf13/cobra"

	"github.com/readback/readback/internal/service/sessions"
)

func oidcFlags(cmd *cobra.Command, config *sessions.OIDC) {
	flags := cmd.Flags()
	flags.StringVar(&config.Issuer, "oidc-issuer", "", "let people sign in to the dashboard through the OpenID Connect provider at this URL")
	flags.StringVar(&config.ClientID, "oidc-client-id", "", "Readback's client id at that provider")
	flags.StringVar(&config.ClientSecret, "oidc-client-secret", "", "that client's secret, unless it is a public client")
	flags.StringSliceVar(&config.Scopes, "oidc-scope", []string{"profile", "email"}, "the scopes to ask for besides openid")
	flags.StringVar(&config.NameClaim, "oidc-name-claim", "sub", "the claim that names a person, in receipts too")
	flags.StringVar(&config.RoleClaim, "oidc-role-claim", "groups", "the claim that decides a person's role; a dot reaches into an object")
	flags.StringArrayVar(&config.Admins, "oidc-admin", nil, "a value of that claim that makes an admin; repeat it for more")
	flags.StringArrayVar(&config.Reviewers, "oidc-reviewer", nil, "a value of that claim that makes a reviewer; repeat it for more")
}
