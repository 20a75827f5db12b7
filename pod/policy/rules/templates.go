package rules

import (
	"embed"
	"fmt"
	"strings"
)

//go:embed templates/*.cedar
var templateFiles embed.FS

// TemplateInfo is a ready-made Cedar policy.
type TemplateInfo struct {
	Name    string `json:"name"`
	Summary string `json:"summary"`
	Cedar   string `json:"cedar"`
}

// Templates returns the ready-made policies, by name.
func Templates() (templates []TemplateInfo) {
	entries, _ := templateFiles.ReadDir("templates")
	for _, entry := range entries {
		text, _ := templateFiles.ReadFile("templates/" + entry.Name())
		comment, _, _ := strings.Cut(string(text), "\n")
		templates = append(templates, TemplateInfo{strings.TrimSuffix(entry.Name(), ".cedar"), strings.TrimPrefix(comment, "// "), string(text)})
	}
	return templates
}

// Template returns the Cedar of one ready-made policy.
func Template(name string) (string, error) {
	var names []string
	for _, template := range Templates() {
		if strings.EqualFold(template.Name, name) {
			return template.Cedar, nil
		}
		names = append(names, template.Name)
	}
	return "", fmt.Errorf("there is no template %q; choose from %s", name, strings.Join(names, ", "))
}
