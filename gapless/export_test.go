package gapless

import "time"

// SetCreateTimeout lets a test rely on createAhead, however slow the machine is.
func (s *Series) SetCreateTimeout(d time.Duration) { s.createTimeout = d }
