package sqltext

import (
	"fmt"
	"time"
)

// ServerVersion tells the dialects apart: only SQLite lacks the function.
const ServerVersion = "SELECT version()"

// Ping asks for nothing but an answer.
const Ping = "SELECT 1"

// IdleTimeout is how long the server lets a silent client keep a transaction open.
const IdleTimeout = 5 * time.Second

// SetUpSession returns the statements to run on a new connection. A statement
// waits at most lock for a lock. The server ends a transaction whose client is
// silent for idle, so that a client that was paused or cut off cannot keep a row
// locked. MySQL has no such setting for transactions, so there it ends idle
// connections too. The character set is fixed because a client with another one would
// store a non-ASCII tag under a different name.
func (d Dialect) SetUpSession(lock, idle time.Duration) []string {
	const mysql = "SET NAMES utf8mb4, SESSION autocommit = 1, completion_type = 0, innodb_lock_wait_timeout = %[1]d, lock_wait_timeout = %[1]d, %[2]s = %[3]d"
	lockSeconds, idleSeconds := max(int(lock.Seconds()), 1), int(idle.Seconds())
	switch d {
	case MySQL:
		return []string{fmt.Sprintf(mysql, lockSeconds, "wait_timeout", idleSeconds)}
	case MariaDB:
		return []string{fmt.Sprintf(mysql, lockSeconds, "idle_transaction_timeout", idleSeconds)}
	case SQLite:
		// The longer SQLite has waited for the lock, the less often it tries, which favours
		// newcomers. Short waits with Allot's own retries give every process an equal chance.
		return []string{"PRAGMA busy_timeout = 30", "PRAGMA synchronous = EXTRA"}
	default:
		return nil // behind PgBouncer session settings would leak, so Begin and Guard set them
	}
}

// Begin starts a transaction, with the timeouts of [Dialect.SetUpSession]. On
// PostgreSQL a writing one is made durable without weakening a stronger setting.
func (d Dialect) Begin(write bool, lock, idle time.Duration) string {
	switch {
	case d == SQLite && write:
		return "BEGIN IMMEDIATE"
	case d == Postgres && write:
		return fmt.Sprintf("BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = %d; SET LOCAL idle_in_transaction_session_timeout = %d; "+
			"SELECT set_config('synchronous_commit', 'local', true) WHERE current_setting('synchronous_commit') = 'off'", lock.Milliseconds(), idle.Milliseconds())
	case d == Postgres:
		return "BEGIN ISOLATION LEVEL READ COMMITTED"
	case d == SQLite:
		return "BEGIN"
	default:
		return "START TRANSACTION" // BEGIN opens a block in MariaDB's Oracle mode
	}
}

// The ends of a transaction.
const (
	Commit   = "COMMIT"
	Rollback = "ROLLBACK"
)

// InTransaction asks MariaDB whether a transaction is open.
const InTransaction = "SELECT @@in_transaction"

// locking returns the suffix that makes a SELECT lock its rows. SQLite's Begin
// has locked the whole file.
func (d Dialect) locking(lock bool) string {
	if lock && d != SQLite {
		return " FOR UPDATE"
	}
	return ""
}
