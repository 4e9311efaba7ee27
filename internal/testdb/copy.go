package testdb

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

// CopyData copies the server's data directory, and returns the path of the copy,
// which is removed with the server. A running server is frozen meanwhile, so the
// copy is what a disk snapshot would hold.
func (s *Server) CopyData() string {
	s.t.Helper()
	path := s.newCopyPath()
	s.Pause()
	defer s.Resume()
	check(s.t, os.CopyFS(path, os.DirFS(s.Data)))
	return path
}

// BaseBackup is [Server.CopyData] by pg_basebackup, with no standby.signal.
func (s *Server) BaseBackup() string {
	s.t.Helper()
	path := s.newCopyPath()
	check(s.t, s.run("pg_basebackup", "-d", s.URL, "-D", path, "--checkpoint=fast", "--no-sync"))
	return path
}

// RestartOn is [Server.Restart] after the data directory has been replaced by a
// copy of data.
func (s *Server) RestartOn(data string) {
	s.t.Helper()
	s.Kill()
	check(s.t, s.replaceData(data))
	s.Restart()
}

// StartOn is [Start] on a copy of the given data directory.
func StartOn(t testing.TB, k Kind, data string, flags ...string) *Server {
	t.Helper()
	return startFor(t, k, flags, func(s *Server) error { return s.replaceData(data) })
}

func (s *Server) newCopyPath() string {
	s.copies++
	return filepath.Join(s.dir, fmt.Sprint("copy", s.copies))
}

func (s *Server) replaceData(data string) error {
	if err := os.RemoveAll(s.Data); err != nil {
		return err
	}
	if err := os.CopyFS(s.Data, os.DirFS(data)); err != nil {
		return err
	}
	if err := os.Chmod(s.Data, 0o700); err != nil { // PostgreSQL insists
		return err
	}
	if s.asNobody {
		return s.leaveRoot()
	}
	return nil
}
