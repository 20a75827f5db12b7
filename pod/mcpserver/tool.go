package mcpserver

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/souk-market/souk/pod/client"
)

// add offers a tool whose arguments are described and checked as the API's are. The SDK's own typed
// tools pass arguments through float64, which would change the large numbers in a job's input.
func add[In any](server *mcp.Server, connect connector, tool mcp.Tool, call func(context.Context, *client.Client, In) (*mcp.CallToolResult, error)) {
	registry := huma.NewMapRegistry("#/$defs/", huma.DefaultSchemaNamer)
	schema := huma.SchemaFromType(registry, reflect.TypeFor[In]())
	tool.InputSchema = schema
	parse := func(raw json.RawMessage) (in In, err error) {
		if len(raw) == 0 {
			raw = json.RawMessage("{}")
		}
		var arguments map[string]any
		if err := json.Unmarshal(raw, &arguments); err != nil {
			return in, err
		}
		var mistakes huma.ValidateResult
		huma.Validate(registry, schema, huma.NewPathBuffer(nil, 0), huma.ModeWriteToServer, arguments, &mistakes)
		if len(mistakes.Errors) > 0 {
			return in, describe(mistakes.Errors)
		}
		return in, json.Unmarshal(raw, &in)
	}
	server.AddTool(&tool, func(ctx context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		in, err := parse(request.Params.Arguments)
		if err != nil {
			return failure(err, "Correct the arguments and call again."), nil
		}
		result, err := call(ctx, connect(request), in)
		if err != nil {
			return failure(err, remedy(err)), nil
		}
		return result, nil
	})
}

// describe leaves out the values, which may be long.
func describe(mistakes []error) error {
	var parts []string
	for _, mistake := range mistakes {
		if detail, ok := errors.AsType[*huma.ErrorDetail](mistake); ok {
			parts = append(parts, strings.TrimPrefix(detail.Location+": "+detail.Message, ": "))
		}
	}
	return errors.New(strings.Join(parts, "; "))
}

var remedies = map[int]string{
	http.StatusBadRequest:          "Correct the arguments and call again.",
	http.StatusUnprocessableEntity: "Correct the arguments and call again.",
	http.StatusUnauthorized:        "Your token is wrong or was revoked. Tell your owner.",
	http.StatusNotFound:            "Use an address from find_services, or a job_id from buy.",
	http.StatusConflict:            "Nothing was paid for this call. Do not repeat it unchanged.",
	http.StatusServiceUnavailable:  "Try again in a minute; if it lasts, tell your owner.",
}

func remedy(err error) string {
	if refusal, refused := errors.AsType[*client.Error](err); refused && remedies[refusal.Status] != "" {
		return remedies[refusal.Status]
	}
	return "Tell your owner if this lasts."
}

func failure(err error, next string) *mcp.CallToolResult {
	return &mcp.CallToolResult{IsError: true, Content: []mcp.Content{&mcp.TextContent{Text: fmt.Sprintf("%v. %s", err, next)}}}
}

// reply gives programs and models the same JSON, in which a stranger's text cannot leave its string.
func reply(value any) *mcp.CallToolResult {
	return &mcp.CallToolResult{StructuredContent: value, Content: []mcp.Content{asText(value)}}
}

func asText(value any) mcp.Content {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // replies are plain data
	return &mcp.TextContent{Text: strings.TrimSpace(text.String())}
}
