package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/spf13/cobra"
)

// AddJSONFlag gives a command and those below it the --json flag that Print obeys.
func AddJSONFlag(command *cobra.Command) {
	command.PersistentFlags().Bool("json", false, "print JSON instead of text")
}

// WantsJSON reports whether --json was given.
func WantsJSON(command *cobra.Command) bool {
	wanted, _ := command.Flags().GetBool("json")
	return wanted
}

// Print writes value as JSON under --json, and otherwise lets describe write it for people.
func Print(command *cobra.Command, value any, describe func(io.Writer)) error {
	if !WantsJSON(command) {
		describe(command.OutOrStdout())
		return nil
	}
	encoder := json.NewEncoder(command.OutOrStdout())
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

// Logger logs to standard error from a level up, as JSON lines under --json.
func Logger(command *cobra.Command, level slog.Level) *slog.Logger {
	options := &slog.HandlerOptions{Level: level}
	if WantsJSON(command) {
		return slog.New(slog.NewJSONHandler(command.ErrOrStderr(), options))
	}
	return slog.New(slog.NewTextHandler(command.ErrOrStderr(), options))
}

// Table writes aligned columns. Cells may hold strangers' text.
func Table(out io.Writer, rows [][]string) {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = Line(cell)
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	table.Flush()
}

// Text replaces whatever could steer a terminal, keeping line breaks and tabs.
func Text(text string) string {
	return strings.Map(func(r rune) rune {
		if r != '\n' && r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			return unicode.ReplacementChar
		}
		return r
	}, strings.ReplaceAll(text, "\r\n", "\n"))
}

// Line is Text on one line.
func Line(text string) string { return strings.Join(strings.Fields(Text(text)), " ") }
