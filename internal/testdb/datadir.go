package testdb

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

// innodbFlags keep a data directory small enough to copy for each server. Commits
// still survive a crash of the server, though not a power cut.
func innodbFlags(k Kind) []string {
	flags := []string{"--innodb-buffer-pool-size=32M", "--innodb-log-buffer-size=2M", "--innodb-doublewrite=0", "--innodb-use-native-aio=0"}
	if k == MySQL {
		return append(flags, "--innodb-redo-log-capacity=16M")
	}
	return append(flags, "--innodb-log-file-size=8M")
}

// initialise gives s a new data directory, with a server identity of its own.
func (s *Server) initialise() error {
	switch s.Kind {
	case Postgres: // a copy would share its system identifier
		return s.run("initdb", "-D", s.Data, "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync", "--wal-segsize=1")
	case MySQL, MariaDB:
		template, err := s.template()
		if err != nil {
			return err
		}
		return os.CopyFS(s.Data, os.DirFS(template))
	default:
		return nil
	}
}

// template returns a cached data directory for s's binary, since making one
// takes many times longer than starting a server.
func (s *Server) template() (string, error) {
	info, err := os.Stat(s.program)
	if err != nil {
		return "", err
	}
	key := sha256.Sum256(fmt.Append(nil, s.program, info.Size(), info.ModTime().Unix(), innodbFlags(s.Kind)))
	dir := filepath.Join(cacheDir(), "templates", fmt.Sprintf("%s-%x", s.Kind, key[:6]))
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return "", err
	}
	lock := flock.New(dir + ".lock")
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer func() { _ = lock.Unlock() }()
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}

	draft := dir + ".draft"
	if err := os.RemoveAll(draft); err != nil {
		return "", err
	}
	flags := append([]string{"--no-defaults", "--datadir=" + draft, "--tmpdir=" + s.dir}, innodbFlags(s.Kind)...)
	if s.Kind == MySQL {
		err = s.run("mysqld", append(flags, "--initialize-insecure")...)
	} else {
		err = s.run("mariadb-install-db", append(flags, "--basedir="+s.baseDir(), "--auth-root-authentication-method=normal", "--skip-test-db", "--skip-name-resolve")...)
	}
	if err != nil {
		return "", err
	}
	// Without auto.cnf each copy generates a server_uuid of its own.
	if err := os.RemoveAll(filepath.Join(draft, "auto.cnf")); err != nil {
		return "", err
	}
	return dir, os.Rename(draft, dir)
}

func (s *Server) baseDir() string { return filepath.Dir(filepath.Dir(s.program)) }
