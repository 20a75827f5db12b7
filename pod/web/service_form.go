package web

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/google/shlex"

	"github.com/souk-market/souk/pod/config"
)

// serviceForm is a service as it is typed.
type serviceForm struct{ ID, Name, About, Tags, Price, Agent, Timeout, Schema string }

var bareWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

func formOf(s config.Service) serviceForm {
	form := serviceForm{ID: s.ID, Name: s.Name, About: s.About, Tags: strings.Join(s.Tags, ", "), Price: s.Price.String(), Agent: s.URL, Schema: s.InputSchema}
	if s.Timeout.Duration != 0 {
		form.Timeout = s.Timeout.String()
	}
	for _, word := range s.Command {
		if !bareWord.MatchString(word) {
			word = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
		form.Agent = strings.TrimSpace(form.Agent + " " + word)
	}
	return form
}

// serviceForms reads each service of a form that may hold several.
func serviceForms(v *visit) (forms []serviceForm) {
	for i := range v.PostForm["id"] {
		field := func(name string) string {
			if values := v.PostForm[name]; i < len(values) {
				return tidy(values[i])
			}
			return ""
		}
		forms = append(forms, serviceForm{
			field("id"), field("title"), field("description"), field("tags"), field("price"), field("agent"), field("timeout"), field("schema"),
		})
	}
	return forms
}

// over changes what the form shows of a service, and keeps the rest.
func (f serviceForm) over(s config.Service) (_ config.Service, err error) {
	// A field cannot hold a line break, which a command may. One that was left alone stays as it is,
	sameAgent := f.Agent == strings.NewReplacer("\r", "", "\n", "").Replace(formOf(s).Agent)
	if f.Tags != formOf(s).Tags { // and so does a hashtag with a space in it.
		s.Tags = splitList(f.Tags)
	}
	s.ID, s.Name, s.About, s.InputSchema, s.Timeout.Duration = f.ID, f.Name, f.About, f.Schema, 0
	if err := s.Price.Set(f.Price); err != nil {
		return s, fmt.Errorf("the price of %q: %w", f.ID, err)
	}
	if f.Timeout != "" {
		if err := s.Timeout.UnmarshalText([]byte(f.Timeout)); err != nil {
			return s, fmt.Errorf("the time limit of %q: %w", f.ID, err)
		}
	}
	switch scheme, _, _ := strings.Cut(strings.ToLower(f.Agent), "://"); {
	case sameAgent:
	case scheme == "http" || scheme == "https":
		s.URL, s.Command, s.Dir, s.Read, s.Write, s.Env = f.Agent, nil, "", nil, nil, nil
	default:
		words, err := shlex.Split(f.Agent)
		if err != nil {
			return s, fmt.Errorf("the command of %q has a quotation mark that is not closed", f.ID)
		}
		s.URL = ""
		s.SetCommand(words)
	}
	return s, nil
}

func splitList(text string) []string { return strings.Fields(strings.ReplaceAll(text, ",", " ")) }
