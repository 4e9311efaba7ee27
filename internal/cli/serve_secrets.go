package cli

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/allot/allot"
	"github.com/allot/allot/httpapi"
)

// secrets are a server's tokens and certificate, which it can read again while it runs.
type secrets struct {
	command                      *cobra.Command
	tokenFile, certFile, keyFile string
	cert                         atomic.Pointer[tls.Certificate]
}

func secretFlags(c *cobra.Command) *secrets {
	s := &secrets{command: c}
	c.Flags().StringVar(&s.tokenFile, "tokens", "", "a `FILE` of tokens, read again on SIGHUP (default: the lines of $ALLOT_TOKENS)")
	c.Flags().StringVar(&s.certFile, "tls-cert", "", "use TLS, with this PEM certificate `FILE`, read again on SIGHUP")
	c.Flags().StringVar(&s.keyFile, "tls-key", "", "the certificate's PEM key `FILE`")
	c.MarkFlagsRequiredTogether("tls-cert", "tls-key")
	return s
}

// readTokens fails if tokens were meant and there are none: a server must not
// start open because a variable or a file came out empty.
func (s *secrets) readTokens() ([]httpapi.Token, error) {
	from := "ALLOT_TOKENS"
	text, given := os.LookupEnv(from)
	if s.command.Flags().Changed("tokens") {
		content, err := os.ReadFile(s.tokenFile)
		if failure, ok := errors.AsType[*fs.PathError](err); ok {
			// The name is not echoed: it may be a token, given by mistake.
			return nil, fmt.Errorf("--tokens takes the name of a file of tokens: %w", failure.Err)
		}
		from, text, given = "--tokens", string(content), true
	}
	tokens, err := httpapi.ParseTokens(text)
	if err == nil && given && len(tokens) == 0 {
		err = fmt.Errorf("%w: it holds no token; add a line such as `SECRET draw`, or leave it out", allot.ErrInvalid)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", from, err)
	}
	return tokens, nil
}

// tlsConfig returns nil if the server has no certificate.
func (s *secrets) tlsConfig() (*tls.Config, error) {
	if !s.command.Flags().Changed("tls-cert") {
		return nil, nil
	}
	// Most likely an unset shell variable. Going on would send tokens in the clear.
	if s.certFile == "" || s.keyFile == "" {
		return nil, fmt.Errorf("%w: --tls-cert or --tls-key is empty; give each a file, or leave both out", allot.ErrInvalid)
	}
	current := func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return s.cert.Load(), nil }
	return &tls.Config{GetCertificate: current}, s.readCertificate()
}

func (s *secrets) readCertificate() error {
	cert, err := tls.LoadX509KeyPair(s.certFile, s.keyFile)
	if err != nil {
		return fmt.Errorf("reading --tls-cert and --tls-key: %w", err)
	}
	s.cert.Store(&cert)
	return nil
}

// reloadOn reads the files again at each signal, until ctx ends. If a file cannot be
// read, the server keeps what it had, so a half-written file does no harm.
func (s *secrets) reloadOn(ctx context.Context, signals <-chan os.Signal, handler *httpapi.Handler, log *slog.Logger) {
	report := func(what string, err error) {
		if err != nil {
			log.Error("allot: cannot reload the "+what+"; the server goes on with what it had", "error", err)
		} else {
			log.Info("allot: reloaded the " + what)
		}
	}
	for {
		select {
		case <-ctx.Done():
			return
		case <-signals:
		}
		if s.tokenFile != "" {
			tokens, err := s.readTokens()
			if err == nil {
				err = handler.SetTokens(tokens)
			}
			report("tokens", err)
		}
		if s.certFile != "" {
			report("certificate", s.readCertificate())
		}
		if s.tokenFile == "" && s.certFile == "" {
			log.Info("allot: nothing to reload, as neither --tokens nor --tls-cert is given")
		}
	}
}
