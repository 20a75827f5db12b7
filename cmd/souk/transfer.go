package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"

	"github.com/dustin/go-humanize"
	"github.com/google/renameio/v2"
	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"github.com/souk-market/souk/internal/cli"
	"github.com/souk-market/souk/relay"
	"github.com/souk-market/souk/relay/control"
	"github.com/souk-market/souk/relay/store"
)

func importCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "import [FILE]",
		Short: "Add events from JSON lines",
		Long: `Add events from FILE or standard input, one JSON event a line, as 'souk export' and
'strfry export' write them. Each is checked like a published one. The relay may be running.`,
		Example: "  souk import --data souk-data events.jsonl",
		Args:    cobra.MaximumNArgs(1),
	}
	return configured(command, func(command *cobra.Command, settings config, args []string) error {
		return withInput(command, args, "Importing", func(input io.Reader, finishProgress func()) error {
			options := settings.relayOptions()
			if _, err := settings.attachIndexer(&options); err != nil { // so that evidence is verified now, not at the next start
				return err
			}
			return operate(options, func(rl control.Operations) error {
				report, err := rl.Import(command.Context(), input)
				finishProgress()
				if err == nil && report.Refused > 0 && report.Stored+report.Duplicates == 0 {
					err = errors.New("every line was refused")
				}
				return errors.Join(err, cli.Print(command, report, func(out io.Writer) { describeImport(out, report) }))
			})
		})
	}, "data")
}

func describeImport(out io.Writer, report relay.ImportReport) {
	count := func(n int) string { return humanize.Comma(int64(n)) }
	fmt.Fprintf(out, "%s stored, %s duplicate or outdated, %s refused\n", count(report.Stored), count(report.Duplicates), count(report.Refused))
	if report.Refused == 0 {
		return
	}
	rows := [][]string{{"LINES", "FIRST", "REASON"}}
	for _, reason := range slices.SortedFunc(maps.Keys(report.Reasons), func(a, b string) int {
		return cmp.Compare(report.Reasons[a].FirstLine, report.Reasons[b].FirstLine)
	}) {
		lines := report.Reasons[reason]
		rows = append(rows, []string{count(lines.Count), fmt.Sprint("line ", lines.FirstLine), reason})
	}
	cli.Table(out, rows)
}

func exportCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "export [FILE]",
		Short:   "Write events as JSON lines",
		Long:    "Write events to FILE or standard output, newest first, gift wraps included. The relay may be running.",
		Example: `  souk export --filter '{"kinds":[31990]}' listings.jsonl`,
		Args:    cobra.MaximumNArgs(1),
	}
	filterText := command.Flags().String("filter", "{}", "write only the events that match this NIP-01 `FILTER`")
	return configured(command, func(command *cobra.Command, settings config, args []string) error {
		filter, err := relay.ParseFilter(*filterText)
		if err == nil && filter.Search != "" {
			err = errors.New("export does not search")
		}
		if err != nil {
			return cli.WithExitCode(cli.ExitUsage, fmt.Errorf("--filter: %w", err))
		}
		return copyOut(command, settings, args, "Exporting", func(rl control.Operations, output io.Writer) error {
			return rl.Export(command.Context(), output, filter)
		})
	}, "data")
}

func backupCommand() *cobra.Command {
	return configured(&cobra.Command{
		Use:   "backup [FILE]",
		Short: "Save the data directory as of one moment",
		Long: `Save events, deletions, bans and keys to FILE or standard output. The relay may be running.
A backup holds the indexer's secret key, so keep it as private as the data directory.`,
		Example: "  souk backup --data souk-data souk.backup",
		Args:    cobra.MaximumNArgs(1),
	}, func(command *cobra.Command, settings config, args []string) error {
		if !namesFile(args) && cli.IsTerminal(command.OutOrStdout()) {
			return cli.WithExitCode(cli.ExitUsage, errors.New("a backup is not text; name a file for it, or redirect the output"))
		}
		return copyOut(command, settings, args, "Backing up", func(rl control.Operations, output io.Writer) error {
			return rl.Backup(command.Context(), output)
		})
	}, "data")
}

func restoreCommand() *cobra.Command {
	return configured(&cobra.Command{
		Use:     "restore [FILE]",
		Short:   "Make a new data directory from a backup",
		Example: "  souk restore --data new-data souk.backup",
		Args:    cobra.MaximumNArgs(1),
	}, func(command *cobra.Command, settings config, args []string) error {
		return withInput(command, args, "Restoring", func(input io.Reader, finishProgress func()) error {
			err := relay.Restore(command.Context(), input, settings.Data)
			if finishProgress(); err != nil {
				return err
			}
			return cli.Print(command, map[string]string{"data": settings.Data}, func(out io.Writer) { fmt.Fprintln(out, "Restored to", cli.Line(settings.Data)) })
		})
	}, "data")
}

// operate works on the data directory: through the relay that runs there, or else directly.
func operate(options relay.Options, work func(control.Operations) error) error {
	rl, err := relay.Open(options)
	if errors.Is(err, store.ErrInUse) {
		running, err := control.Dial(options.Dir)
		if err != nil {
			return err
		}
		return work(running)
	}
	if err != nil {
		return err
	}
	return errors.Join(work(rl), rl.Close())
}

func (c config) requireData() error {
	if _, err := os.Stat(relay.StoreDir(c.Data)); err != nil {
		return fmt.Errorf("%s holds no relay's data; name the right directory with --data: %w", c.Data, err)
	}
	return nil
}

// copyOut writes from an existing data directory to standard output, or to a file that appears only when it is whole.
func copyOut(command *cobra.Command, settings config, args []string, doing string, write func(control.Operations, io.Writer) error) error {
	if err := settings.requireData(); err != nil {
		return err
	}
	writeTo := func(output io.Writer) error {
		if !cli.IsTerminal(output) {
			bar := progress(command, doing, -1)
			defer bar.Close()
			output = io.MultiWriter(output, bar)
		}
		return operate(settings.relayOptions(), func(rl control.Operations) error { return write(rl, output) })
	}
	if !namesFile(args) {
		return writeTo(command.OutOrStdout())
	}
	if info, err := os.Stat(args[0]); err == nil && !info.Mode().IsRegular() { // a pipe or device must not be replaced
		device, err := os.OpenFile(args[0], os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return errors.Join(writeTo(device), device.Close())
	}
	file, err := renameio.NewPendingFile(args[0])
	if err != nil {
		return err
	}
	defer func() { _ = file.Cleanup() }() // nothing is left to clean after success
	if err := writeTo(file); err != nil {
		return err
	}
	if err := file.CloseAtomicallyReplace(); err != nil {
		return err
	}
	return cli.Print(command, map[string]string{"file": args[0]}, func(io.Writer) {})
}

// withInput reads the named file or standard input, showing progress.
func withInput(command *cobra.Command, args []string, doing string, read func(input io.Reader, finishProgress func()) error) error {
	input, size := command.InOrStdin(), int64(-1)
	if namesFile(args) {
		file, err := os.Open(args[0])
		if err != nil {
			return err
		}
		defer file.Close()
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() && info.Size() > 0 {
			size = info.Size()
		}
		input = file
	} else if cli.IsTerminal(input) {
		return cli.WithExitCode(cli.ExitUsage, errors.New("name a file to read, or pipe one in"))
	}
	bar := progress(command, doing, size)
	return read(io.TeeReader(input, ignoreErrors{bar}), func() { bar.Close() })
}

// ignoreErrors keeps a progress bar's complaint, as about a file that has grown, from ending the work.
type ignoreErrors struct{ io.Writer }

func (w ignoreErrors) Write(p []byte) (int, error) {
	_, _ = w.Writer.Write(p)
	return len(p), nil
}

func progress(command *cobra.Command, doing string, size int64) *progressbar.ProgressBar {
	return cli.Progress(command, doing, size, progressbar.OptionShowBytes(true))
}

func namesFile(args []string) bool { return len(args) == 1 && args[0] != "-" }
