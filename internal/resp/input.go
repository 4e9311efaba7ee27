package resp

import (
	"fmt"

	"github.com/tidwall/redcon"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/wire"
)

const (
	// maxCommand is the size of the largest command in bytes, as it is sent.
	maxCommand = 4 << 10

	// maxArgs counts the command's name too.
	maxArgs = 16
)

var (
	errTooLarge = fmt.Errorf("%w: a command has at most %d bytes and %d arguments", wire.ErrTooLarge, maxCommand, maxArgs)
	errProtocol = fmt.Errorf("%w: this port speaks the Redis protocol; HTTP is on the port of --listen", allot.ErrInvalid)
)

// An input splits what a client sends into commands. It never grows.
type input struct {
	buf        [maxCommand]byte
	start, end int // buf[start:end] has been read and not parsed
	args       [maxArgs][]byte
}

// space moves the unparsed bytes to the front, and returns the room after them. The
// arguments that next returned are no longer valid.
func (in *input) space() []byte {
	in.start, in.end = 0, copy(in.buf[:], in.buf[in.start:in.end])
	return in.buf[in.end:]
}

// next returns the next command's name and arguments, or none if more must be read
// first. inline says that it came as a line of text, as people type them. After an
// error the rest of the input has no meaning.
func (in *input) next() (args [][]byte, inline bool, err error) {
	for len(args) == 0 && in.start < in.end { // blank lines are skipped
		data := in.buf[in.start:in.end]
		if err := checkLengths(data); err != nil {
			return nil, false, err
		}
		complete, parsed, kind, rest, err := redcon.ReadNextCommand(data, in.args[:])
		switch {
		case err != nil:
			return nil, false, errProtocol
		case len(parsed) > maxArgs, !complete && len(data) == maxCommand:
			return nil, false, errTooLarge
		case !complete:
			return nil, false, nil
		}
		args, inline, in.start = parsed, kind == redcon.Telnet, in.end-len(rest)
	}
	return args, inline, nil
}

// checkLengths checks the lengths that the first command in data announces, as far
// as they have arrived. So a command that is too large is refused before its body
// comes, and redcon, which panics on a negative or huge length, never sees one.
func checkLengths(data []byte) error {
	if data[0] == '$' { // redcon would read this as the protocol of Tile38
		return errProtocol
	}
	if data[0] != '*' {
		return nil
	}
	count, at, err := readLength(data, 0)
	if count > maxArgs {
		return errTooLarge
	}
	for ; count > 0 && at < len(data) && err == nil; count-- {
		var size int
		size, at, err = readLength(data, at)
		if at += size + len("\r\n"); at > maxCommand {
			return errTooLarge
		}
	}
	return err
}

// readLength reads a line such as "$12\r\n" at an offset, and returns its number and
// the offset after it. If the line has not all arrived, that offset is past data.
func readLength(data []byte, at int) (n, next int, err error) {
	for at++; at < len(data) && data[at] != '\r'; at++ {
		if data[at] < '0' || data[at] > '9' {
			return 0, 0, errProtocol
		}
		if n = n*10 + int(data[at]-'0'); n > maxCommand {
			return 0, 0, errTooLarge
		}
	}
	return n, at + len("\r\n"), nil
}
