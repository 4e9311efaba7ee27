// Package adopt moves a live table from its native counter (AUTO_INCREMENT, a serial
// or an identity column) to a tag, and back. Throughout the move, old writers may
// insert without an ID while new writers take theirs from the tag.
//
// A fence is the ID that keeps the two apart. With a fence at 100 million:
//
//	                         below the fence    from the fence on
//	MySQL and MariaDB        the tag            AUTO_INCREMENT
//	PostgreSQL               the sequence       the tag
//	after undo, everywhere   the tag            the native counter
//
// On MySQL and MariaDB, inserting an explicit ID raises AUTO_INCREMENT to just above
// it, so the tag has to stay on the lower side. A PostgreSQL sequence can be given a
// MAXVALUE, so there the tag takes the upper side at once. After undo the native
// counter is the one that must never run out, so it gets the upper side.
//
// The fence is stored in allot_adoptions before any DDL runs, and each step reads
// the database to see what is left to do. So an interrupted step can be run again.
//
// The decisions are pure functions, in move.go, fence.go and change.go. The steps
// that apply them are in begin.go, finish.go and undo.go.
package adopt
