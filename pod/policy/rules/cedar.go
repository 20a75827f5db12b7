package rules

import (
	"cmp"
	_ "embed"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/cedar-policy/cedar-go"
	"github.com/cedar-policy/cedar-go/x/exp/ast"
	"github.com/cedar-policy/cedar-go/x/exp/schema"
	"github.com/cedar-policy/cedar-go/x/exp/schema/validate"

	"github.com/souk-market/souk/pod/job"
	"github.com/souk-market/souk/protocol"
)

// Schema is the Cedar schema that policies are checked against.
//
//go:embed schema.cedarschema
var Schema string

const maxCedarSize = 64 << 10

var validator = sync.OnceValues(func() (*validate.Validator, error) {
	var parsed schema.Schema
	if err := parsed.UnmarshalCedar([]byte(Schema)); err != nil {
		return nil, err
	}
	resolved, err := parsed.Resolve()
	if err != nil {
		return nil, err
	}
	return validate.New(resolved, validate.WithStrict()), nil
})

// These are matched against the library's own rendering of a rule, not the owner's text.
var (
	providerLiteral = regexp.MustCompile(`Provider::"([^"]*)"`)
	buyerLiteral    = regexp.MustCompile(`Buyer::"([^"]*)"`)
	hashtagTest     = regexp.MustCompile(`hashtags"?\]?\.contains\w*\(((?:"[^"]*"|[^)"])*)\)`)
	stringLiteral   = regexp.MustCompile(`"[^"]*"`)
)

type cedarPolicy struct {
	rules     cedar.PolicyMap // by the words that name each in a reason
	usesHours bool
}

func compileCedar(text string) (*cedarPolicy, error) {
	if len(text) > maxCedarSize {
		return nil, fmt.Errorf("a policy holds at most %d KiB; put long lists in the limits", maxCedarSize>>10)
	}
	checker, err := validator()
	if err != nil {
		return nil, err
	}
	list, err := cedar.NewPolicyListFromBytes("", []byte(text))
	if err != nil {
		return nil, err
	}
	policy := &cedarPolicy{rules: cedar.PolicyMap{}}
	for i, rule := range list {
		name := fmt.Sprintf("rule %d", i+1)
		if id := rule.Annotations()["id"]; id != "" {
			name += fmt.Sprintf(" (%s)", string(id))
		}
		text, err := respell(string(rule.MarshalCedar()))
		var respelled cedar.Policy
		if err == nil {
			err = respelled.UnmarshalCedar([]byte(text))
		}
		if err == nil {
			err = checker.Policy(name, (*ast.Policy)(respelled.AST()))
		}
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", rule.Position().Line, err)
		}
		policy.rules[cedar.PolicyID(name)] = &respelled
		policy.usesHours = policy.usesHours || strings.Contains(text, "context.in_hours")
	}
	return policy, nil
}

// respell writes keys and hashtags as requests do. Otherwise a forbid that
// names an npub or "#Adult" would be valid Cedar and never match.
func respell(rule string) (respelled string, err error) {
	rule = providerLiteral.ReplaceAllStringFunc(rule, func(literal string) string {
		key, keyErr := protocol.ParsePubKey(providerLiteral.FindStringSubmatch(literal)[1])
		err = cmp.Or(err, keyErr)
		return `Provider::"` + key + `"`
	})
	for _, buyer := range buyerLiteral.FindAllStringSubmatch(rule, -1) {
		if !slices.Contains([]string{ByAgent, ByOwner, BySchedule}, buyer[1]) {
			return "", fmt.Errorf(`there is no %s; a Buyer is "agent", "owner" or "schedule"`, buyer[0])
		}
	}
	return hashtagTest.ReplaceAllStringFunc(rule, func(test string) string {
		call := strings.Index(test, "(")
		return test[:call] + stringLiteral.ReplaceAllStringFunc(test[call:], func(literal string) string {
			return `"` + protocol.FoldHashtag(literal[1:len(literal)-1]) + `"`
		})
	}), err
}

func (j *Judge) request(purchase job.Intent, situation Situation) cedar.Request {
	hashtags := make([]cedar.Value, len(purchase.Tags))
	for i, hashtag := range purchase.Tags {
		hashtags[i] = cedar.String(hashtag)
	}
	cost, local := costOf(purchase), situation.Now.In(j.zone)
	address, _ := protocol.ParseAddress(purchase.Target)
	origin, _, _ := strings.Cut(purchase.Origin, ":")
	if origin != ByOwner && origin != BySchedule {
		origin = ByAgent
	}
	withThis := func(spent protocol.Msat) cedar.Long { return cedar.Long((spent + cost).Sats()) }
	return cedar.Request{
		Principal: cedar.NewEntityUID("Buyer", cedar.String(origin)),
		Action:    cedar.NewEntityUID("Action", "buy"),
		Resource:  cedar.NewEntityUID("Provider", cedar.String(purchase.Provider)),
		Context: cedar.NewRecord(cedar.RecordMap{
			"price_sats":          cedar.Long(purchase.Price.Sats()),
			"amount_sats":         cedar.Long(cost.Sats()),
			"amount_msat":         cedar.Long(cost),
			"day_total_sats":      withThis(situation.Spent.Day),
			"window_total_sats":   withThis(situation.Spent.Window),
			"lifetime_total_sats": withThis(situation.Spent.Lifetime),
			"service":             cedar.String(address.Service),
			"hashtags":            cedar.NewSet(hashtags...),
			"reputation":          cedar.Long(purchase.Rank),
			"anchored":            cedar.Boolean(purchase.Anchored),
			"let_down":            cedar.Boolean(situation.LetDown),
			"past_purchases":      cedar.Long(situation.PastPurchases),
			"weekday":             cedar.Long(daysSinceMonday(local) + 1),
			"hour":                cedar.Long(local.Hour()),
			"minute":              cedar.Long(local.Minute()),
			"in_hours":            cedar.Boolean(j.hours.include(local)),
			"now":                 cedar.NewDatetime(situation.Now),
		}),
	}
}

// evaluate denies on any error. Cedar itself would skip the rule, even a forbid.
func (p *cedarPolicy) evaluate(request cedar.Request) (permitted bool, reasons []string) {
	decision, diagnostic := cedar.Authorize(p.rules, nil, request)
	for _, failure := range diagnostic.Errors {
		reasons = append(reasons, fmt.Sprintf("the policy's %s could not be evaluated: %s", failure.PolicyID, failure.Message))
	}
	if len(reasons) == 0 {
		permitted = decision == cedar.Allow
		verb := "forbids"
		if permitted {
			verb = "permits"
		}
		for _, reason := range diagnostic.Reasons {
			reasons = append(reasons, fmt.Sprintf("the policy's %s %s it", reason.PolicyID, verb))
		}
	}
	if len(reasons) == 0 {
		return false, []string{"no rule of the policy permits it"}
	}
	slices.Sort(reasons)
	return permitted, reasons
}
