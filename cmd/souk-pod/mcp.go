package main

import (
	"context"
	"errors"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/spf13/cobra"

	"github.com/souk-market/souk/pod/mcpserver"
)

func mcpCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "mcp",
		Short: "Serve the agent's tools over MCP, on standard input and output",
		Long: `Let an MCP client find, buy and review through the running pod, within the
owner's limits. It needs only the agent's token: from the pod's folder, or from
SOUK_POD_TOKEN (and SOUK_POD_URL). The pod also serves the same tools at /mcp.`,
		Example: `  # In the client's settings:
  {"mcpServers": {"souk": {"command": "souk-pod", "args": ["mcp"]}}}`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			pod, err := agentClient(command)
			if err != nil {
				return err
			}
			if err := mcpserver.New(pod).Run(command.Context(), &mcp.StdioTransport{}); !errors.Is(err, context.Canceled) {
				return err
			}
			return nil
		},
	}
}
