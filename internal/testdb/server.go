package testdb

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// A Server belongs to one test, which may kill or reconfigure it. It listens on loopback, and
// is removed when the test ends. Its methods are not for concurrent use.
type Server struct {
	Kind Kind
	Addr string // host:port, the same after a restart
	Port int
	URL  string // as its administrator
	Data string // its data directory

	t        testing.TB
	dir      string
	program  string
	flags    []string
	proc     *Process
	asNobody bool
	copies   int // of its data directory, made so far
}

// Start runs a private MySQL, MariaDB or PostgreSQL server. Flags are the
// server's own, such as "--server-id=2" or "--synchronous_commit=off".
func Start(t testing.TB, k Kind, flags ...string) *Server {
	t.Helper()
	return startFor(t, k, flags, (*Server).initialise)
}

// StartRedis runs a private Redis server, which saves nothing unless flags such
// as "--appendonly", "yes" say so.
func StartRedis(t testing.TB, flags ...string) *Server {
	t.Helper()
	return Start(t, redisKind, flags...)
}

// StartStandby runs a PostgreSQL server that streams from s, or from whatever a
// "--primary_conninfo=" flag names.
func (s *Server) StartStandby(flags ...string) *Server {
	s.t.Helper()
	return startFor(s.t, Postgres, flags, func(standby *Server) error {
		return standby.run("pg_basebackup", "-d", s.URL, "-D", standby.Data, "--write-recovery-conf", "--checkpoint=fast", "--no-sync")
	})
}

// StartPgBouncer runs PgBouncer in transaction mode in front of db, and returns
// the same database through it. Its few server connections take turns, so that
// state left in a session shows at once.
func StartPgBouncer(t testing.TB, db *DB) *DB {
	t.Helper()
	s := startFor(t, pgBouncerKind, nil, func(s *Server) error {
		target := fmt.Sprintf("host=%s port=%s user=%s", db.url.Hostname(), db.url.Port(), db.url.User.Username())
		if password, ok := db.url.User.Password(); ok {
			target += " password='" + strings.ReplaceAll(password, "'", "''") + "'"
		}
		return os.WriteFile(s.Data, fmt.Appendf(nil, `[databases]
* = %s
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %d
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 4
server_round_robin = 1
server_login_retry = 1
max_client_conn = 500
`, target, s.Port), 0o644)
	})
	return db.Via(t, s.Addr)
}

// NewDB returns a fresh, empty database on s.
func (s *Server) NewDB(t testing.TB) *DB {
	t.Helper()
	admin := s.Admin(t)
	defer func() { _ = admin.Close() }()
	return admin.create(t).open(t)
}

// Admin returns a pool on s itself. It keeps no idle connections, so it works
// straight after a restart.
func (s *Server) Admin(t testing.TB) *DB {
	t.Helper()
	db := locate(s.Kind, adminURL(s.Kind, s.Addr)).open(t)
	db.SetMaxIdleConns(0)
	return db
}

// Kill ends the server as kill -9 does, and returns once it is gone.
func (s *Server) Kill() { s.proc.Kill() }

// Stop shuts the server down cleanly.
func (s *Server) Stop() {
	if s.Kind == Postgres {
		s.proc.stop(os.Interrupt) // on SIGTERM it would wait for its clients
		return
	}
	s.proc.Stop()
}

// Pause freezes the server, as SIGSTOP does.
func (s *Server) Pause() { s.proc.Pause() }

// Resume undoes Pause.
func (s *Server) Resume() { s.proc.Resume() }

// Restart kills the server if it is running, starts it on the same data and
// address with any further flags, and waits until it answers.
func (s *Server) Restart(flags ...string) {
	s.t.Helper()
	s.Kill()
	s.flags = append(s.flags, flags...)
	check(s.t, s.start())
}

// Log returns the end of what the server has printed.
func (s *Server) Log() string {
	log, _ := os.ReadFile(filepath.Join(s.dir, "log"))
	return string(log[max(0, len(log)-4000):])
}

func startFor(t testing.TB, k Kind, flags []string, prepare func(*Server) error) *Server {
	t.Helper()
	s, err := launch(k, flags, prepare)
	check(t, err)
	s.t = t
	t.Cleanup(s.remove)
	return s
}

// launch starts a server on the data that prepare puts at its Data path.
func launch(k Kind, flags []string, prepare func(*Server) error) (*Server, error) {
	name, ok := map[Kind]string{MySQL: "mysqld", MariaDB: "mariadbd", Postgres: "postgres", redisKind: "redis-server", pgBouncerKind: "pgbouncer"}[k]
	if !ok {
		return nil, fmt.Errorf("%q has no server", k)
	}
	program, err := findProgram(k, name)
	if err != nil {
		return nil, err
	}
	port, err := reservePort()
	if err != nil {
		return nil, err
	}
	// Not t.TempDir: other users cannot enter that, and its path is too long for a socket.
	dir, err := os.MkdirTemp("", "allot-"+string(k)+"-")
	if err != nil {
		return nil, err
	}
	u := adminURL(k, loopback(port))
	s := &Server{Kind: k, Addr: u.Host, Port: port, URL: u.String(), Data: filepath.Join(dir, "data"), dir: dir, program: program, flags: flags}
	if k == redisKind {
		s.Data = dir
	}
	if k == Postgres || k == pgBouncerKind {
		err = s.leaveRoot()
	}
	if err == nil {
		err = prepare(s)
	}
	if err == nil && slices.Contains(flags, "--wsrep-on") { // Galera's state transfer will not write as root
		err = s.leaveRoot()
	}
	if err == nil {
		err = s.start()
	}
	if err != nil {
		s.remove()
		return nil, err
	}
	return s, nil
}

// leaveRoot gives s to an unprivileged user, if the test runs as root.
func (s *Server) leaveRoot() error {
	if os.Geteuid() != 0 {
		return nil
	}
	s.asNobody = true
	return filepath.WalkDir(s.dir, func(path string, _ fs.DirEntry, err error) error {
		return errors.Join(err, os.Chown(path, nobody, nobody))
	})
}

func (s *Server) args() []string {
	port := strconv.Itoa(s.Port)
	var args []string
	switch s.Kind {
	case MySQL, MariaDB:
		args = append([]string{
			"--no-defaults", "--basedir=" + s.baseDir(), "--datadir=" + s.Data, "--tmpdir=" + s.dir,
			"--bind-address=127.0.0.1", "--port=" + port, "--socket=" + filepath.Join(s.dir, "socket"),
			"--max-connections=500", "--loose-mysqlx=OFF",
		}, innodbFlags(s.Kind)...)
		if os.Geteuid() == 0 && !s.asNobody {
			args = append(args, "--user=root")
		}
	case Postgres:
		args = []string{
			"-D", s.Data, "-p", port, "--listen_addresses=127.0.0.1", "--unix_socket_directories=",
			"--max_connections=200", "--shared_buffers=32MB", "--dynamic_shared_memory_type=mmap", "--wal_keep_size=256MB",
		}
	case redisKind:
		args = []string{"--bind", "127.0.0.1", "--port", port, "--dir", s.Data, "--save", ""}
	default:
		args = []string{s.Data}
	}
	return append(args, s.flags...)
}

func (s *Server) command(program string, args ...string) *exec.Cmd {
	cmd := command(program, args...)
	cmd.Dir = s.dir
	if s.asNobody {
		runAsNobody(cmd)
	}
	return cmd
}

// run runs one of the server's tools to its end.
func (s *Server) run(name string, args ...string) error {
	program, err := findProgram(s.Kind, name)
	if err != nil {
		return err
	}
	if out, err := s.command(program, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", name, err, out)
	}
	return nil
}

func (s *Server) start() error {
	log, err := os.OpenFile(filepath.Join(s.dir, "log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	if s.Kind == Postgres { // it would mistake a killed server that is still a zombie for a running one
		_ = os.Remove(filepath.Join(s.Data, "postmaster.pid"))
	}
	cmd := s.command(s.program, s.args()...)
	cmd.Stdout, cmd.Stderr = log, log
	proc, err := spawn(cmd)
	if err != nil {
		return err
	}
	s.proc, proc.forks = proc, s.Kind == Postgres || s.Kind == redisKind
	if err := awaitReady(s.Kind, s.Addr, proc.Done()); err != nil {
		return fmt.Errorf("starting %s: %w\n%s", s.Kind, err, s.Log())
	}
	return nil
}

func (s *Server) remove() {
	if s.proc != nil {
		if s.Kind == Postgres { // only a shutdown frees its shared memory
			s.proc.stop(syscall.SIGQUIT)
		}
		s.Kill()
	}
	_ = os.RemoveAll(s.dir)
}
