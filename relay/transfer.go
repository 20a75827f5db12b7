package relay

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/nbd-wtf/go-nostr"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/souk-market/souk/relay/store"
)

// ImportReport says what became of each line.
type ImportReport struct {
	Stored int `json:"stored"`
	// Duplicates were stored already, or have a newer version that is.
	Duplicates int `json:"duplicates"`
	Refused    int `json:"refused"`
	// Reasons counts the refused lines by why.
	Reasons map[string]*RefusedLines `json:"reasons"`
}

// RefusedLines share a reason.
type RefusedLines struct {
	Count     int `json:"count"`
	FirstLine int `json:"first_line"`
}

const (
	// An import checks this many lines, or bytes, at a time, while the ones before go to disk.
	importLines = 512
	importBytes = 4 << 20
	maxReasons  = 100
)

type line struct {
	number int
	text   []byte // nil if the line is too long
}

// Import stores events given as JSON lines, under the rules for published ones. The operator vouches
// for protected events. A refused line is counted and passed over; a failing store ends the import.
func (r *Relay) Import(ctx context.Context, input io.Reader) (ImportReport, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	report := ImportReport{Reasons: map[string]*RefusedLines{}}
	var reporting sync.Mutex
	var pending sync.WaitGroup
	err := readLines(ctx, input, int(r.limits.MessageSize), func(lines []line) {
		pending.Add(len(lines))
		r.addAll(ctx, len(lines), everybody, func(i int) (*nostr.Event, error) {
			if lines[i].text == nil {
				return nil, r.errEventTooLarge()
			}
			return parseEvent(lines[i].text)
		}, func(i int, err error) {
			defer pending.Done()
			reporting.Lock()
			defer reporting.Unlock()
			if fatal := report.count(lines[i].number, err); fatal != nil {
				stop(fmt.Errorf("line %d: %w", lines[i].number, fatal))
			}
		})
	})
	pending.Wait()
	if err == nil {
		err = context.Cause(ctx)
	}
	return report, err
}

// count returns the errors that are no fault of the line.
func (report *ImportReport) count(number int, err error) error {
	refusal, refused := errors.AsType[store.Refusal](err)
	switch {
	case err == nil:
		report.Stored++
	case !refused || refusal.Prefix() == "error":
		return err
	case errors.Is(err, store.ErrDuplicate):
		report.Duplicates++
	default:
		report.Refused++
		reason := string(refusal)
		if report.Reasons[reason] == nil && len(report.Reasons) >= maxReasons {
			reason = refusal.Prefix() + ": other reasons"
		}
		if report.Reasons[reason] == nil {
			report.Reasons[reason] = &RefusedLines{FirstLine: number}
		}
		lines := report.Reasons[reason]
		lines.Count, lines.FirstLine = lines.Count+1, min(lines.FirstLine, number)
	}
	return nil
}

// readLines passes on the lines that are not blank, a chunk at a time.
func readLines(ctx context.Context, input io.Reader, maxLength int, take func([]line)) error {
	reader := bufio.NewReaderSize(transform.NewReader(input, unicode.BOMOverride(transform.Nop)), maxLength+len("\r\n"))
	var chunk []line
	for number, size := 1, 0; ctx.Err() == nil; number++ {
		text, err := reader.ReadSlice('\n')
		if errors.Is(err, bufio.ErrBufferFull) {
			for errors.Is(err, bufio.ErrBufferFull) {
				_, err = reader.ReadSlice('\n')
			}
			chunk = append(chunk, line{number: number})
		} else if text = bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\ufeff"))); len(text) > 0 { // joined files keep their marks
			chunk, size = append(chunk, line{number, bytes.Clone(text)}), size+len(text)
		}
		if len(chunk) == importLines || size > importBytes || err != nil {
			take(chunk)
			chunk, size = nil, 0
		}
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return fmt.Errorf("read line %d: %w", number, err)
		}
	}
	return nil
}

// Export writes the events that match as JSON lines, newest first, from one snapshot, gift wraps included.
func (r *Relay) Export(ctx context.Context, output io.Writer, filter nostr.Filter) error {
	view := r.store.CopyingView()
	defer view.Close()
	buffered := bufio.NewWriterSize(output, writeChunk)
	err := view.Query(ctx, store.Compile(filter), store.Operator, func(record store.Record) bool {
		_, _ = buffered.Write(record.JSON()) // the writer keeps its first error
		return buffered.WriteByte('\n') == nil
	})
	return errors.Join(err, buffered.Flush())
}

// ParseFilter reads the filter of an export, as strictly as in a REQ.
func ParseFilter(text string) (nostr.Filter, error) {
	var m message
	err := parse([]byte(text), func(p *parser) { p.filter(&m, &Limits{Filters: 1, FilterValues: len(text)}) })
	if err == nil && m.filters[0].Search != "" {
		err = refuse("unsupported: an export does not search")
	}
	return m.filters[0], err
}
