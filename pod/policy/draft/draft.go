// Package draft has a language model turn an owner's words into rules.
//
// It only proposes. What it returns compiles, and changes nothing until the
// owner has seen it and applies it. No other part of the pod needs a model.
package draft

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"

	"github.com/souk-market/souk/pod/policy/rules"
)

// DefaultModel is used unless the owner names another.
const DefaultModel = anthropic.ModelClaudeSonnet5_5

const (
	maxRequest = 8 << 10
	maxTokens  = 16_000
	attempts   = 3 // the model is shown its mistake and tries again
	timeout    = 3 * time.Minute
)

//go:embed prompt.txt
var prompt string

// Draft is a proposal.
type Draft struct {
	Rules       rules.Rules `json:"rules"`
	Explanation string      `json:"explanation"`
}

// Request is what the model is told. It never sees the webhook.
type Request struct {
	Words   string
	Present rules.Rules
	Now     time.Time
}

// Model says whom to ask.
type Model struct {
	Name    string
	APIKey  string
	BaseURL string // Anthropic's if empty
}

// Write asks the model.
func Write(ctx context.Context, model Model, request Request) (Draft, error) {
	if strings.TrimSpace(request.Words) == "" || len(request.Words) > maxRequest {
		return Draft{}, fmt.Errorf("describe the policy in a few sentences, at most %d KiB", maxRequest>>10)
	}
	if model.APIKey == "" {
		return Draft{}, errors.New("drafting needs a key in ANTHROPIC_API_KEY; templates and policy files do not")
	}
	options := []option.RequestOption{option.WithoutEnvironmentDefaults(), option.WithAPIKey(model.APIKey), option.WithRequestTimeout(timeout)}
	if model.BaseURL != "" {
		options = append(options, option.WithBaseURL(model.BaseURL))
	}
	messages := anthropic.NewClient(options...).Messages
	present, err := json.MarshalIndent(settingsOf(request.Present), "", "  ")
	if err != nil {
		return Draft{}, err
	}
	params := anthropic.MessageNewParams{
		Model:        model.Name,
		MaxTokens:    maxTokens,
		System:       []anthropic.TextBlockParam{{Text: prompt + rules.Schema}},
		OutputConfig: anthropic.OutputConfigParam{Format: anthropic.JSONOutputFormatParam{Schema: replySchema()}},
		Messages: []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock(fmt.Sprintf(
			"It is %s.\n\nThe present rules:\n%s\n\nThe owner asks:\n%s", request.Now.Format("Monday 2006-01-02 15:04 MST"), present, request.Words)))},
	}
	var mistake error
	for range attempts {
		message, err := messages.New(ctx, params)
		if err != nil {
			return Draft{}, explain(err, model.Name)
		}
		text, err := replyText(message)
		if err != nil {
			return Draft{}, err
		}
		var draft Draft
		if draft, mistake = parseReply(text, request.Present); mistake == nil {
			return draft, nil
		}
		params.Messages = append(params.Messages, message.ToParam(), anthropic.NewUserMessage(anthropic.NewTextBlock(
			fmt.Sprintf("Those rules are not valid: %v\nReturn them corrected.", mistake))))
	}
	return Draft{}, fmt.Errorf("the model wrote invalid rules %d times; try other words or a template (%w)", attempts, mistake)
}

func replyText(message *anthropic.Message) (text string, err error) {
	switch message.StopReason {
	case anthropic.StopReasonEndTurn:
	case anthropic.StopReasonRefusal:
		return "", errors.New("the model declined the request; try other words or a template")
	default:
		return "", fmt.Errorf("the model's answer was cut short (%s); ask for less at a time", message.StopReason)
	}
	for _, block := range message.Content {
		text += block.Text
	}
	return text, nil
}

func explain(err error, model string) error {
	failure, answered := errors.AsType[*anthropic.Error](err)
	switch {
	case !answered:
		return fmt.Errorf("could not ask the model: %w", err)
	case failure.StatusCode == http.StatusUnauthorized || failure.StatusCode == http.StatusForbidden:
		return fmt.Errorf("the API key was refused; check ANTHROPIC_API_KEY (%s)", failure.Message)
	case failure.StatusCode == http.StatusNotFound:
		return fmt.Errorf("there is no model %q; name another with --model", model)
	case failure.StatusCode == http.StatusTooManyRequests || failure.StatusCode >= http.StatusInternalServerError:
		return fmt.Errorf("the model is busy; try again later (%s)", failure.Message)
	default:
		return fmt.Errorf("the model's service refused the request: %s", failure.Message)
	}
}
