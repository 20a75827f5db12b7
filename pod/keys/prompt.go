package keys

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/nbd-wtf/go-nostr/nip19"
	"golang.org/x/term"
)

// ErrNoInput says that standard input ended before a line was given.
var ErrNoInput = errors.New("no answer on standard input")

// AskPassphrase reads a secret without echo. When standard input is no
// terminal it takes one line of it, and leaves the rest for the caller.
func AskPassphrase(prompt string) (string, error) {
	fd := int(os.Stdin.Fd())
	if !term.IsTerminal(fd) {
		line, err := ReadLine(os.Stdin)
		if err != nil {
			return "", fmt.Errorf("%s: %w", strings.ToLower(strings.TrimRight(prompt, ": ")), err)
		}
		return line, nil
	}
	state, err := term.GetState(fd)
	if err != nil {
		return "", err
	}
	// The read cannot be interrupted, and Ctrl-C must bring the echo back.
	interrupted := make(chan os.Signal, 1)
	signal.Notify(interrupted, os.Interrupt, syscall.SIGTERM)
	defer signal.Stop(interrupted)
	var secret []byte
	done := make(chan error, 1)
	fmt.Fprint(os.Stderr, prompt)
	defer fmt.Fprintln(os.Stderr)
	go func() {
		var err error
		secret, err = term.ReadPassword(fd)
		done <- err
	}()
	select {
	case err := <-done:
		return string(secret), err
	case <-interrupted:
		return "", errors.Join(errors.New("interrupted"), term.Restore(fd, state))
	}
}

// AskNewPassphrase reads a passphrase to be set. At a terminal it asks twice.
func AskNewPassphrase() (string, error) {
	passphrase, err := AskPassphrase("New passphrase: ")
	if err != nil {
		return "", err
	}
	if err := CheckNewPassphrase(passphrase); err != nil {
		return "", err
	}
	if term.IsTerminal(int(os.Stdin.Fd())) {
		if again, err := AskPassphrase("Once more: "); err != nil {
			return "", err
		} else if again != passphrase {
			return "", errors.New("the two passphrases differ")
		}
	}
	return passphrase, nil
}

// AskRecovery reads shares until they give the secret key (hex), or takes its nsec.
func AskRecovery() (string, error) {
	var shares []string
	for {
		line, err := AskPassphrase(fmt.Sprintf("Share %d, or the nsec: ", len(shares)+1))
		text := strings.ToLower(strings.TrimSpace(line))
		switch {
		case errors.Is(err, ErrNoInput):
			return Combine(shares)
		case err != nil:
			return "", err
		case text == "":
			continue
		case strings.HasPrefix(text, "nsec1"):
			_, secretKey, err := nip19.Decode(text)
			if err != nil {
				return "", errors.New("the nsec is mistyped")
			}
			return fmt.Sprint(secretKey), nil
		}
		shares = append(shares, text)
		if secretKey, err := Combine(shares); !errors.Is(err, ErrTooFewShares) {
			return secretKey, err
		}
	}
}

// ReadLine reads one short line and nothing after it, so that several
// questions can be answered from one pipe.
func ReadLine(input io.Reader) (string, error) {
	const maxLine = 4096
	var line []byte
	for next := make([]byte, 1); len(line) < maxLine; line = append(line, next[0]) {
		_, err := io.ReadFull(input, next)
		switch ended := errors.Is(err, io.EOF); {
		case ended && len(line) == 0:
			return "", ErrNoInput
		case ended || err == nil && next[0] == '\n':
			return strings.TrimSuffix(strings.TrimPrefix(string(line), "\ufeff"), "\r"), nil
		case err != nil:
			return "", err
		}
	}
	return "", fmt.Errorf("the line is longer than %d bytes", maxLine)
}
