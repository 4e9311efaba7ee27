package connlimit

import "time"

// SetWriteDeadline also starts the timeout of an [Active] connection again. So a handler
// can stream a reply for longer than that, through [http.ResponseController], as it
// could on a server with a WriteTimeout.
func (c *Conn) SetWriteDeadline(deadline time.Time) error {
	if state, _ := unpack(c.status.Load()); state == Active && !deadline.IsZero() {
		c.Enter(Active)
	}
	return c.Conn.SetWriteDeadline(deadline)
}
