package cli

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/dsn"
)

const maxSecretFile = 64 << 10

// secretIsSet reports whether [secret] has a variable or a file to read.
func secretIsSet(variable string) bool {
	return os.Getenv(variable) != "" || os.Getenv(variable+"_FILE") != ""
}

// secret returns the value of an environment variable, or the contents of the
// file that VARIABLE_FILE names, or "" if neither is set. Its errors leave out
// the file's name, which may be the secret itself put in the wrong variable.
func secret(variable string) (string, error) {
	value, path := os.Getenv(variable), strings.TrimSpace(os.Getenv(variable+"_FILE"))
	switch {
	case os.Getenv(variable+"_FILE") == "":
		return value, nil
	case value != "":
		return "", fmt.Errorf("%w: both %s and %[2]s_FILE are set; unset one of them", allot.ErrInvalid, variable)
	}
	var data []byte
	file, err := os.Open(path)
	if err == nil {
		defer file.Close()
		data, err = io.ReadAll(io.LimitReader(file, maxSecretFile+1))
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	value = strings.TrimSpace(strings.TrimPrefix(string(data), "\ufeff"))
	switch {
	case err != nil:
		return "", fmt.Errorf("%w: cannot read the file that %s_FILE names: %w", allot.ErrInvalid, variable, err)
	case value == "" || len(data) > maxSecretFile:
		return "", fmt.Errorf("%w: the file that %s_FILE names is empty or over 64 KB; it must hold just the value of %[2]s", allot.ErrInvalid, variable)
	}
	return value, nil
}

// flagOrSecret returns a flag's value if the flag was given, and otherwise the [secret].
func flagOrSecret(c *cobra.Command, flag, value, variable string) (string, error) {
	if value != "" {
		return value, nil
	}
	if !c.Flags().Changed(flag) {
		return secret(variable)
	}
	// Most likely an unset shell variable. Falling back to the default would
	// use another database, with other counters.
	return "", fmt.Errorf("%w: --%s is empty; give it a value, or leave the flag out", allot.ErrInvalid, flag)
}

// connectionFlags are the flags that take a connection string.
var connectionFlags = []string{"--dsn", "--from", "--redis", "--other-region"}

// refuseStrayPasswords fails if a connection string with a password is anywhere
// but in one of connectionFlags. Elsewhere it would be quoted in an error, or
// even stored as a tag. Arguments after "--" are taken at the user's word.
func refuseStrayPasswords(args []string) error {
	for i, arg := range args {
		if arg == "--" {
			break
		}
		flag, _, _ := strings.Cut(arg, "=")
		if !dsn.HasPassword(arg) || slices.Contains(connectionFlags, flag) || i > 0 && slices.Contains(connectionFlags, args[i-1]) {
			continue
		}
		return fmt.Errorf("%w: argument %d looks like a connection string with a password; put it after one of %s, with two dashes",
			allot.ErrInvalid, i+1, strings.Join(connectionFlags, ", "))
	}
	return nil
}

// hidePasswords removes from a message the arguments that hold a password. One
// can still be quoted when another flag has swallowed the --dsn before it.
func hidePasswords(message string, args []string) string {
	for _, arg := range args {
		if dsn.HasPassword(arg) {
			message = strings.NewReplacer(strconv.Quote(arg), "(hidden)", arg, "(hidden)").Replace(message)
		}
	}
	return message
}
