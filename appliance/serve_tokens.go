package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/gpu-acceptance/appliance/api/serve"

	"github.com/spf13/cobra"

	"github.com/gpu-acceptance/appliance/api"
	"github.com/gpu-acceptance/appliance/internal/app"
	"github.com/gpu-acceptance/appliance/internal/text"
)

func tokensCommand(server *serve.Request) *cobra.Command {
	withTokens := func(cmd *cobra.Command, body func(api.Tokens, []string, *output) error) *cobra.Command {
		return action(cmd, func(a *app.App, args []string, out *output) error {
			tokens, err := serve.OpenTokens(a, server.Tokens)
			if err != nil {
				return err
			}
			return body(tokens, args, out)
		})
	}
	add := &cobra.Command{
		Use: "add NAME", Short: "Make a token, such as one for each vendor, and print it", Args: arguments(1, 1),
	}
	role := add.Flags().StringSlice("role", []string{string(api.RoleSubmit)},
		"read, submit or run; read,submit gives both, for a customer who uploads and browses")
	list := &cobra.Command{Use: "list", Short: "List the tokens' names, roles and files", Args: arguments(0, 0)}
	revoke := &cobra.Command{Use: "revoke NAME", Short: "End a token and its sessions", Args: arguments(1, 1)}
	return group("tokens", "Add, list and revoke the server's tokens; none needs a restart",
		withTokens(add, func(tokens api.Tokens, args []string, out *output) error {
			token, secret, err := tokens.Add(args[0], api.Role(strings.Join(*role, ",")))
			if err != nil {
				return err
			}
			return out.print(struct {
				api.Token
				Secret string `json:"token"`
			}{token, secret}, func(w io.Writer) { fmt.Fprintln(w, secret) })
		}),
		withTokens(list, listTokens),
		withTokens(revoke, revokeToken),
	)
}

func listTokens(tokens api.Tokens, _ []string, out *output) error {
	all, unusable := tokens.List()
	var table text.Table
	for _, token := range all {
		table.Add(token.Name, string(token.Role), token.File)
	}
	return out.printPartial(map[string]any{"tokens": all}, table.Write, unusable)
}

func revokeToken(tokens api.Tokens, args []string, out *output) error {
	if err := tokens.Revoke(args[0]); err != nil {
		return err
	}
	return out.print(map[string]string{"revoked": args[0]}, func(w io.Writer) {
		fmt.Fprintln(w, "Revoked", text.Safe(args[0]))
	})
}
