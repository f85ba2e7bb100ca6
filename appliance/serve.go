package main

import (
	"fmt"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/gpu-acceptance/appliance/api"
	"github.com/gpu-acceptance/appliance/api/serve"
	"github.com/gpu-acceptance/appliance/internal/text"
)

func serveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve the HTTP API and its web page",
		Long: `Takes bundles over HTTP, audits and stores them, and shows them on a web page. It needs no set-up:
the first start makes a token for each of the roles read, submit and run, and says where they are.`,
		Example: `  appliance serve
  appliance serve --listen :8443 --tls-cert cert.pem --tls-key key.pem
  appliance serve tokens add acme`,
		Args: subcommandOnly,
	}
	var r serve.Request
	flags := cmd.Flags()
	addRunOptionFlags(cmd, &r.Runs.RunOptions)
	addKeyFlag(cmd, &r.Runs.Key)
	flags.StringArrayVar(&r.Runs.SuiteFiles, "offer-suite", nil,
		"offer the suite in this `file` beside the built-in ones; may be repeated")
	// All the flags so far need --allow-runs.
	var forRuns []*pflag.Flag
	flags.VisitAll(func(flag *pflag.Flag) { forRuns = append(forRuns, flag) })
	flags.BoolVar(&r.Runs.Allow, "allow-runs", false,
		"let a token with the run role start runs and replays on this host")
	addListenFlags(cmd, &r.Listen)
	addStoreFlags(cmd, &r)
	tokens := cmd.PersistentFlags().String("tokens", "",
		"keep the tokens in this `folder` (default $XDG_CONFIG_HOME/appliance/tokens)")
	watch(cmd, "tokens", func(string) { r.Tokens = tokens })
	cmd.AddCommand(tokensCommand(&r))

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		for _, flag := range forRuns {
			if flag.Changed && !r.Runs.Allow {
				return fmt.Errorf("--%s is for runs: add --allow-runs, or leave it out", flag.Name)
			}
		}
		if os.Getenv("GOGC") == "" {
			// An audit holds a whole step's output, and by default the heap would grow to twice that.
			debug.SetGCPercent(50)
		}
		a, display := newApp(cmd)
		defer display.out.Flush()
		ctx, stop := untilSignal(cmd.Context())
		defer stop()
		r.Log = cmd.ErrOrStderr()
		return serve.Serve(ctx, a, r, func(at serve.Ready) {
			display.out.Flush()
			fmt.Fprintf(cmd.OutOrStdout(), "Listening on %s\nBundles: %s\nTokens:  %s\n",
				at.URL, text.Safe(at.Store), text.Safe(at.Tokens))
		})
	}
	return cmd
}

func addListenFlags(cmd *cobra.Command, l *serve.Listen) {
	flags := cmd.Flags()
	flags.StringVar(&l.Address, "listen", "127.0.0.1:8080",
		"listen on this `address`; any but loopback needs TLS or --insecure-http")
	flags.StringVar(&l.Cert, "tls-cert", "", "serve TLS with the certificate chain in this PEM `file`")
	flags.StringVar(&l.Key, "tls-key", "", "the PEM `file` of the certificate's private key")
	flags.BoolVar(&l.Insecure, "insecure-http", false,
		"allow plain HTTP off loopback, where tokens and bundles cross the network unprotected")
	flags.StringSliceVar(&l.Hosts, "host", nil, "also answer to this host `name`, such as a proxy's; may be repeated")
}

func addStoreFlags(cmd *cobra.Command, r *serve.Request) {
	addPubkeyFlag(cmd, &r.Order.Pubkey)
	optionalString(cmd, &r.Store, "store", "",
		"keep the bundles in this `folder` (default $XDG_DATA_HOME/appliance/store)")
	optionalString(cmd, &r.Order.Suite, "audit-suite", "",
		"grade every bundle by the limits of this built-in suite's `name`, or file")
	optionalString(cmd, &r.Order.Challenge, "challenge", "",
		"your own copy of the challenge `file` that every bundle must answer")
	addAmendmentFlag(cmd, &r.Order.Amendments)
	flags := cmd.Flags()
	flags.Int64Var(&r.UploadMB, "max-upload", api.DefaultUploadBytes/1e6, "refuse a bundle of more than this many `MB`")
	flags.IntVar(&r.Uploads, "max-uploads", api.DefaultUploads,
		"how many uploads may be under way at once; one token may have half")
	flags.IntVar(&r.Audits, "max-audits", serve.DefaultAudits, "how many bundles may be audited at once")
}
