package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/souk-market/souk/internal/cli"
	"github.com/souk-market/souk/pod/schedule"
)

func scheduleCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "schedule",
		Short:   "Buy at set times, through the same gate",
		Example: `  souk-pod schedule add news 31990:npub1…:news "headlines" --cron "30 9 * * mon-fri" --max-price 100`,
		Args:    cobra.NoArgs,
		RunE:    looking(listSchedules),
	}
	byName := func(verb, short string, change func(*schedule.Scheduler, context.Context, string) error) *cobra.Command {
		return &cobra.Command{
			Use: verb + " NAME", Short: short, Example: "  souk-pod schedule " + verb + " news", Args: cobra.ExactArgs(1),
			RunE: asOwner(func(ctx context.Context, c *controls, args []string) error {
				if err := change(c.schedules, ctx, args[0]); err != nil {
					return err
				}
				return listSchedules(ctx, c, nil)
			}),
		}
	}
	command.AddCommand(scheduleAddCommand(),
		byName("pause", "Stop a schedule until it is resumed", (*schedule.Scheduler).Pause),
		byName("resume", "Start a paused schedule from its next time", (*schedule.Scheduler).Resume),
		byName("remove", "Delete a schedule", (*schedule.Scheduler).Remove),
		scheduleRunsCommand(), &cobra.Command{
			Use:     "retry RUN",
			Short:   "Queue a dead run again",
			Example: "  souk-pod schedule retry 12",
			Args:    cobra.ExactArgs(1),
			RunE: asOwner(func(ctx context.Context, c *controls, args []string) error {
				id, err := strconv.ParseInt(args[0], 10, 64)
				if err != nil {
					return fmt.Errorf("%q is not the number of a run; `souk-pod schedule runs --dead` lists them", args[0])
				}
				if err := c.schedules.Retry(ctx, id); err != nil {
					return err
				}
				return listRuns(ctx, c, "")
			}),
		})
	return command
}

func scheduleAddCommand() *cobra.Command {
	var added schedule.Schedule
	var inputFile string
	command := &cobra.Command{
		Use:     "add NAME ADDRESS [INPUT]",
		Short:   "Add a schedule",
		Example: `  souk-pod schedule add news 31990:npub1…:news "headlines" --cron "30 9 * * mon-fri" --time-zone Europe/Paris --max-price 100`,
		Args:    cobra.RangeArgs(2, 3),
		RunE: asOwner(func(ctx context.Context, c *controls, args []string) (err error) {
			added.Name, added.Address = args[0], args[1]
			var input []byte
			switch {
			case len(args) == 3 && inputFile != "":
				return cli.WithExitCode(cli.ExitUsage, errors.New("give an input or --input-file, not both"))
			case len(args) == 3:
				input, added.ContentType = []byte(args[2]), cmp.Or(added.ContentType, "text/plain; charset=utf-8")
			case inputFile != "":
				input, err = os.ReadFile(inputFile)
			}
			if err == nil {
				_, err = c.schedules.Add(ctx, added, input)
			}
			if err != nil {
				return err
			}
			return listSchedules(ctx, c, nil)
		}),
	}
	flags := command.Flags()
	flags.StringVar(&added.Cron, "cron", "", `minute, hour, day, month and weekday, or a word such as "@daily"`)
	flags.StringVar(&added.TimeZone, "time-zone", "", "such as Europe/Paris (default: the machine's)")
	flags.Var(&added.MaxPrice, "max-price", "pay no more than this each time, routing fees aside")
	flags.StringVar(&inputFile, "input-file", "", "a file to read now and send each time")
	flags.StringVar(&added.ContentType, "type", "", "the input's content type")
	_ = command.MarkFlagRequired("cron")
	_ = command.MarkFlagRequired("max-price")
	return command
}

func listSchedules(ctx context.Context, c *controls, _ []string) error {
	list, err := c.schedules.List(ctx)
	if err != nil {
		return err
	}
	return cli.Print(c.command, list, func(out io.Writer) {
		rows := [][]string{{"NAME", "WHEN", "UP TO", "NEXT", "LAST RUN", "ADDRESS"}}
		for _, s := range list {
			next, last := localTime(s.Next), "-"
			if s.Paused {
				next = "paused"
			}
			if s.Last != nil {
				last = string(s.Last.State)
			}
			rows = append(rows, []string{s.Name, s.Cron + " " + s.TimeZone, s.MaxPrice.String(), next, last, s.Address})
		}
		tableOr(out, rows, "No schedules.")
	})
}

func scheduleRunsCommand() *cobra.Command {
	command := &cobra.Command{Use: "runs", Short: "List the latest scheduled purchases", Example: "  souk-pod schedule runs --dead", Args: cobra.NoArgs}
	dead := command.Flags().Bool("dead", false, "only those that were given up")
	command.RunE = looking(func(ctx context.Context, c *controls, _ []string) error {
		if *dead {
			return listRuns(ctx, c, schedule.Dead)
		}
		return listRuns(ctx, c, "")
	})
	return command
}

func listRuns(ctx context.Context, c *controls, state schedule.RunState) error {
	runs, err := c.schedules.Runs(ctx, state)
	if err != nil {
		return err
	}
	return cli.Print(c.command, runs, func(out io.Writer) {
		rows := [][]string{{"RUN", "SCHEDULE", "DUE", "STATE", "ATTEMPTS", "JOB", "PROBLEM"}}
		for _, r := range runs {
			rows = append(rows, []string{fmt.Sprint(r.ID), r.Schedule, localTime(r.Due), string(r.State), fmt.Sprint(r.Attempts), cmp.Or(r.JobID, "-"), r.Problem})
		}
		tableOr(out, rows, "No runs.")
	})
}

// tableOr prints a sentence in place of a heading with nothing under it.
func tableOr(out io.Writer, rows [][]string, empty string) {
	if len(rows) == 1 {
		rows = [][]string{{empty}}
	}
	cli.Table(out, rows)
}
