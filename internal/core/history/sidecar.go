package history

// SQLite has no server to name. Instead a small file beside the database holds the
// revision of its latest heartbeat. A backup that is put in the database's place
// has an earlier revision, and one that is taken elsewhere has no such file.

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/allot/allot"
)

// A sidecar is what that file holds.
type sidecar struct {
	databaseID string
	revision   int64
}

func sidecarPath(database string) string { return database + "-allot" }

// readSidecar returns the zero value if the file is missing or unreadable as one.
func readSidecar(database string) (s sidecar, err error) {
	text, err := os.ReadFile(sidecarPath(database))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return s, fmt.Errorf("%w: cannot tell whether the SQLite file was replaced; let this user read the file beside it (%w)", allot.ErrUnsafe, err)
	}
	if _, err := fmt.Sscanf(string(text), "%s %d", &s.databaseID, &s.revision); err != nil {
		return sidecar{}, nil
	}
	return s, nil
}

// showsReplacement reports whether the database file was replaced: its record r,
// which was read after s, belongs to another database or is older than s.
// A database that has had no heartbeat is new, whatever lies beside it.
func (s sidecar) showsReplacement(r Record) bool {
	if s.databaseID != r.DatabaseID {
		return r.Revision > 0
	}
	return r.Revision < s.revision
}

// writeSidecar notes a record that is committed. It overwrites in place, at one
// length, so that a reader never finds the file empty.
func writeSidecar(database string, r Record) error {
	err := func() error {
		info, err := os.Stat(database)
		if err != nil {
			return err
		}
		f, err := os.OpenFile(sidecarPath(database), os.O_WRONLY|os.O_CREATE, info.Mode().Perm())
		if err != nil {
			return err
		}
		_, err = fmt.Fprintf(f, "%-40s %019d\n", r.DatabaseID, r.Revision)
		if r.Revision == 0 {
			err = errors.Join(err, f.Sync()) // a power cut must not leave the database without it
		}
		return errors.Join(err, f.Close())
	}()
	if err != nil {
		return fmt.Errorf("%w: a restore of the SQLite file would go unnoticed; let this user write the file beside it (%w)", allot.ErrUnsafe, err)
	}
	return nil
}
