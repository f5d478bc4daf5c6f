package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/readback/readback/internal/datadir"
	"github.com/readback/readback/internal/server"
)

func channelFlags(cmd *cobra.Command, config *server.Config) {
	flags := cmd.Flags()
	flags.StringArrayVar(&config.Notify, "notify", nil, "send notifications to this slack://, ntfy:// or smtp:// URL; repeat it for more")
	flags.StringArrayVar(&config.Webhooks, "webhook", nil, "post notifications to this URL, as signed JSON; repeat it for more")
	flags.StringVar(&config.WebhookSecret, "webhook-secret", "", "the whsec_… secret that signs webhooks (default: one made in the data folder, as keys/webhook.secret)")
}

func notifyCommand() *cobra.Command {
	var config server.Config
	test := &cobra.Command{
		Use: "test", Short: "Send a trial message to each --notify and --webhook; no server is needed", Args: arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			channels, err := server.Channels(config)
			if err != nil {
				return err
			}
			if len(channels) == 0 {
				return errors.New("there is nowhere to send to; give --notify or --webhook, as you would to serve")
			}
			for _, channel := range channels {
				if failure := channel.Try(cmd.Context()); failure != nil {
					err = errors.Join(err, fmt.Errorf("%s: %w", channel.Name, failure))
				} else {
					fmt.Println(channel.Name, "took the message.")
				}
			}
			return err
		},
	}
	channelFlags(test, &config)
	test.Flags().StringVar(&config.Data, "data", datadir.Default(), "the data folder, which has the webhook secret")
	cmd := &cobra.Command{
		Use: "notify", Short: "Try out notifications", Args: arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(test)
	return cmd
}
