package config

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/souk-market/souk/internal/tomlfile"
	"github.com/souk-market/souk/pod/agent"
	"github.com/souk-market/souk/pod/job"
	"github.com/souk-market/souk/pod/seller"
	"github.com/souk-market/souk/protocol"
)

const (
	maxHashtags   = 20
	maxSchemaSize = 16 << 10
)

var serviceID = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]{0,63}$`)

// Service is one thing for sale, and the agent that does it: a URL or a command.
type Service struct {
	ID          string          `toml:"id"`
	Name        string          `toml:"name,omitempty"`
	About       string          `toml:"about,omitempty"`
	Tags        []string        `toml:"tags"`
	Price       protocol.Amount `toml:"price"`
	InputSchema string          `toml:"input_schema,multiline,omitempty"`

	URL     string   `toml:"url,omitempty"`
	Command []string `toml:"command,omitempty"`
	// Dir, Read, Write and Env are what a command may reach; see agent.Confinement.
	Dir   string   `toml:"dir,omitempty"`
	Read  []string `toml:"read,omitempty"`
	Write []string `toml:"write,omitempty"`
	Env   []string `toml:"env,omitempty"`

	Timeout    tomlfile.Duration `toml:"timeout,omitempty"`
	MaxJobs    uint16            `toml:"max_jobs,omitempty"`
	Repeatable bool              `toml:"repeatable,omitempty"`
}

// Listing is the service's public part.
func (s Service) Listing() protocol.Listing {
	return protocol.Listing{
		Service: s.ID, Name: cmp.Or(s.Name, s.ID), About: s.About, Tags: protocol.FoldHashtags(s.Tags),
		Price: s.Price.Msat, InputSchema: json.RawMessage(s.InputSchema),
	}
}

// SetCommand takes a command as it was typed. Without Dir it will run in an empty
// folder, so the files that it names, such as its script, get their whole paths.
func (s *Service) SetCommand(words []string) {
	s.Command = slices.Clone(words)
	for i, word := range words {
		isProgramName := i == 0 && filepath.Base(word) == word // which is looked up in PATH
		if info, err := os.Stat(word); err == nil && info.Mode().IsRegular() && s.Dir == "" && !isProgramName {
			s.Command[i], _ = filepath.Abs(word) // the working folder was just used
		}
	}
}

// BuildServices makes the agents of the pod in dir.
func (c Config) BuildServices(dir string) (services []*seller.Service, err error) {
	for _, service := range c.Services {
		built, err := c.Build(service, dir)
		if err != nil {
			return nil, fmt.Errorf("service %q: %w", service.ID, err)
		}
		services = append(services, built)
	}
	return services, nil
}

// Build makes one of them. A command can read neither dir nor what selling.hide names.
func (c Config) Build(s Service, dir string) (*seller.Service, error) {
	var worker agent.Agent
	var err error
	if s.URL != "" {
		worker, err = agent.HTTP(s.URL)
	} else {
		hidden := slices.Concat([]string{dir}, c.Selling.Hide)
		worker, err = agent.Command(s.Command, agent.Confinement{Hidden: hidden, Dir: s.Dir, Readable: s.Read, Writable: s.Write, Env: s.Env})
	}
	if err != nil {
		return nil, err
	}
	return seller.NewService(s.Listing(), worker, seller.Terms{
		Instructions: c.Instructions, Timeout: s.Timeout.Duration, MaxJobs: int(s.MaxJobs), Repeatable: s.Repeatable,
	})
}

func (s Service) check() error {
	hashtags := protocol.FoldHashtags(s.Tags)
	switch {
	case !serviceID.MatchString(s.ID):
		return errors.New("id must be up to 64 lower-case letters, digits, dashes and underscores")
	case len(hashtags) == 0 || len(hashtags) > maxHashtags:
		return fmt.Errorf("tags must hold from 1 to %d hashtags, by which buyers find it", maxHashtags)
	case s.Price.Msat <= 0:
		return errors.New(`price must be above zero, such as "50 sats"`)
	case (s.URL == "") == (len(s.Command) == 0):
		return errors.New("give either url or command, for the agent that does the work")
	case s.URL != "" && (s.Dir != "" || len(s.Read)+len(s.Write)+len(s.Env) > 0):
		return errors.New("dir, read, write and env apply only to a command")
	case s.Timeout.Duration > job.MaxTimeout || s.Timeout.Duration != 0 && s.Timeout.Duration < time.Second:
		return fmt.Errorf("timeout must be from 1s to %v", job.MaxTimeout)
	case s.InputSchema != "" && (len(s.InputSchema) > maxSchemaSize || json.Unmarshal([]byte(s.InputSchema), new(map[string]any)) != nil):
		return fmt.Errorf("input_schema must be a JSON object of at most %d bytes", maxSchemaSize)
	}
	return checkDescription(s.Name, s.About)
}
