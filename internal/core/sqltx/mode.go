package sqltx

// A Mode says what kind of transaction to run.
type Mode int

const (
	// Read changes nothing.
	Read Mode = iota
	// UrgentRead is Read for the heartbeat and its like. If every connection stays
	// busy for 400 ms, it opens one more.
	UrgentRead
	// Write is retried even if its COMMIT got no reply, and so may have taken effect.
	// Use it only where writing twice is harmless, as for a reservation.
	Write
	// WriteOnce is tried again only after a conflict or a refused lock, which
	// leave no doubt that nothing was written.
	WriteOnce

	// Autocommit, added to another mode, makes the first attempt run with no
	// transaction. That saves the round trips of BEGIN and COMMIT, and holds no
	// lock between statements, so each write must be guarded by what was read.
	// Later attempts run in a transaction, where the body can take locks.
	Autocommit Mode = 4
)

func (m Mode) withoutAutocommit() Mode { return m &^ Autocommit }

func (m Mode) writes() bool {
	return m.withoutAutocommit() == Write || m.withoutAutocommit() == WriteOnce
}
