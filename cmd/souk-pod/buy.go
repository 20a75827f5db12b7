package main

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/souk-market/souk/internal/cli"
	"github.com/souk-market/souk/pod/client"
	"github.com/souk-market/souk/pod/job"
	"github.com/souk-market/souk/protocol"
)

const defaultPatience = 15 * time.Minute

func buyCommand() *cobra.Command {
	order := client.Order{WaitSeconds: new(1)}
	var maxPrice protocol.Amount
	var patience time.Duration
	command := &cobra.Command{
		Use:   "buy ADDRESS [INPUT | -]",
		Short: "Buy one job, paying only if it succeeds",
		Long: `Buy one job through the owner's gate, and print its result. With - the input is
read from standard input. The job goes on if you stop waiting.`,
		Example: `  souk-pod buy 31990:npub1…:upper "hello" --max-price 50
  souk-pod buy 31990:npub1…:ocr - --type image/png < page.png`,
		Args: cobra.RangeArgs(1, 2),
		RunE: func(command *cobra.Command, args []string) error {
			pod, err := agentClient(command)
			if err != nil {
				return err
			}
			if err := setInput(&order, command.InOrStdin(), args[1:]); err != nil {
				return err
			}
			order.Address = args[0]
			if command.Flags().Changed("max-price") {
				order.MaxPriceSats = new(int64(maxPrice.Msat / protocol.Sat))
			}
			if order.IdempotencyKey == "" {
				order.IdempotencyKey = rand.Text()
			}
			bought, err := pod.Buy(command.Context(), order)
			if errors.Is(err, client.ErrUnanswered) {
				return fmt.Errorf("%w; the purchase may be under way, so repeat it only with --key %s", err, order.IdempotencyKey)
			} else if err != nil {
				return err
			}
			return follow(command, pod, bought, patience)
		},
	}
	flags := command.Flags()
	flags.Var(&maxPrice, "max-price", "pay no more than this, routing fees aside (default: the listed price)")
	flags.StringVar(&order.ContentType, "type", "", "the input's content type")
	flags.StringVar(&order.IdempotencyKey, "key", "", "make repeats of this command one purchase")
	flags.DurationVar(&patience, "wait", defaultPatience, "how long to wait for the result")
	return command
}

func setInput(order *client.Order, stdin io.Reader, args []string) (err error) {
	if len(args) == 0 {
		return nil
	}
	input := []byte(args[0])
	if args[0] == "-" {
		// One byte too many is enough for the pod to refuse it.
		if input, err = io.ReadAll(io.LimitReader(stdin, job.MaxInput+1)); err != nil {
			return fmt.Errorf("read the input: %w", err)
		}
	}
	if utf8.Valid(input) {
		order.Input = client.Text(string(input))
	} else {
		order.InputBase64 = input
	}
	return nil
}

func jobCommand() *cobra.Command {
	var patience time.Duration
	command := &cobra.Command{
		Use:     "job JOB",
		Short:   "Get the result of an earlier purchase",
		Example: "  souk-pod job 5f0c… --wait 0",
		Args:    cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			pod, err := agentClient(command)
			if err != nil {
				return err
			}
			bought, err := pod.Job(command.Context(), args[0], 0)
			if err != nil {
				return err
			}
			return follow(command, pod, bought, patience)
		},
	}
	command.Flags().DurationVar(&patience, "wait", defaultPatience, "how long to wait for the result")
	return command
}

// follow says how a purchase is going until it ends or patience does.
func follow(command *cobra.Command, pod *client.Client, bought client.Job, patience time.Duration) error {
	var told job.State
	for until := time.Now().Add(patience); !bought.State.IsFinal() && time.Now().Before(until); {
		if told != bought.State {
			told = bought.State
			fmt.Fprintln(command.ErrOrStderr(), cli.Line(fmt.Sprintf("Job %s is %s. %s", bought.ID, bought.State, bought.Reason)))
		}
		latest, err := pod.Job(command.Context(), bought.ID, 2*time.Second)
		if err != nil {
			break // the job is still open, which is all that can be said
		}
		bought = latest
	}
	return errors.Join(cli.Print(command, bought, func(out io.Writer) { printResult(command, out, bought) }), outcomeOf(bought))
}

func printResult(command *cobra.Command, out io.Writer, bought client.Job) {
	if bought.State != job.Delivered {
		return
	}
	switch {
	case !cli.IsTerminal(out):
		_, _ = out.Write(bought.Output())
	case bought.ResultBase64 != "":
		fmt.Fprintf(out, "The result is not text. Save it with: souk-pod job %s > FILE\n", bought.ID)
	default:
		fmt.Fprintln(out, cli.Text(string(bought.Output())))
	}
	fmt.Fprintf(command.ErrOrStderr(), "Paid %v, and %v in fees, for job %s.\n", bought.Amount, bought.Fee, bought.ID)
}

func outcomeOf(bought client.Job) error {
	switch {
	case bought.State == job.Delivered && bought.Result == nil && bought.ResultBase64 == "":
		return fmt.Errorf("the result of job %s is no longer kept", bought.ID)
	case bought.State == job.Delivered:
		return nil
	case !bought.State.IsFinal():
		return cli.WithExitCode(exitPending, fmt.Errorf("the job is still %s; come back with `souk-pod job %s`", bought.State, bought.ID))
	case bought.State == job.Undelivered && bought.Cause == job.CauseNoPayment: // through no fault of the provider's
		return cli.WithExitCode(exitUndelivered, errors.New(bought.Reason))
	case bought.State == job.Undelivered:
		return cli.WithExitCode(exitUndelivered, fmt.Errorf("%s; say so with `souk-pod review %s 0`", bought.Reason, bought.ID))
	case bought.Cause == job.CauseGate:
		return cli.WithExitCode(exitRefused, fmt.Errorf("refused: %s", bought.Reason))
	case bought.Remark != "":
		return cli.WithExitCode(exitFailed, fmt.Errorf("the job cost nothing: %s; it says %q", bought.Reason, bought.Remark))
	default:
		return cli.WithExitCode(exitFailed, fmt.Errorf("the job cost nothing: %s", bought.Reason))
	}
}
