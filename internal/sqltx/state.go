package sqltx

import "time"

// Timeout returns how long Do goes on trying.
func (r *Runner) Timeout() time.Duration { return r.timeout }

// Closed reports whether Close has been called.
func (r *Runner) Closed() bool {
	r.pool.mu.Lock()
	defer r.pool.mu.Unlock()
	return r.pool.closed
}
