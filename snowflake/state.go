package snowflake

import (
	"errors"
	"fmt"
	"hash/crc32"
	"strings"
)

const (
	stateMagic   = "allot-snowflake-state "
	stateVersion = "1\n"
	stateBody    = stateMagic + stateVersion + "worker %d\nlayout %s\nuntil_ms %d\n"
)

// A state is the content of a fixed worker's file.
type state struct {
	worker int
	layout string
	until  int64 // no tick that starts after this Unix millisecond has been used
}

func (s state) String() string {
	body := fmt.Sprintf(stateBody, s.worker, s.layout, s.until)
	return fmt.Sprintf("%scrc32 %08x\n", body, crc32.ChecksumIEEE([]byte(body)))
}

// parseState accepts only what [state.String] writes. Its errors are worded to follow the
// file's name, as in "FILE is damaged".
func parseState(text string) (s state, err error) {
	if _, err := fmt.Sscanf(text, stateBody, &s.worker, &s.layout, &s.until); err == nil && s.String() == text {
		return s, nil
	}
	if version, ok := strings.CutPrefix(text, stateMagic); ok && strings.Contains(version, "\n") && !strings.HasPrefix(version, stateVersion) {
		return state{}, errors.New("has a format that this version of Allot does not know; upgrade Allot")
	}
	return state{}, errors.New("is damaged, or is not a state file; remove it, and start with the floor set to the highest ID in use")
}
