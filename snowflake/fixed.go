package snowflake

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"runtime"

	"github.com/gofrs/flock"

	"github.com/allot/allot"
)

// fileRunway is how many milliseconds a state file reserves ahead. A process that starts
// right after a killed one is therefore up to a second ahead of the clock.
const fileRunway = 1000

// Fixed returns a generator for one worker, with no database. The caller must make sure
// that no other machine uses the worker and that no database leases it out. On
// this machine, [Config.StateFile] keeps IDs unique across restarts, whatever the
// clock does.
//
// It fails with [allot.ErrUnsafe] if another generator holds the file, or if the
// file is damaged or belongs to another worker or layout.
func Fixed(worker int, cfg Config) (*Generator, error) {
	cfg, err := cfg.checked()
	switch {
	case err != nil:
		return nil, err
	case worker < 0 || worker >= 1<<cfg.Layout.WorkerBits:
		return nil, fmt.Errorf("%w: there is no worker %d; give one from 0 to %d", allot.ErrInvalid, worker, 1<<cfg.Layout.WorkerBits-1)
	case cfg.Workers != 1:
		return nil, fmt.Errorf("%w: a fixed generator has one worker; lease from a database to have %d", allot.ErrInvalid, cfg.Workers)
	}
	path, err := statePath(cfg.StateFile, worker)
	if err != nil {
		return nil, fmt.Errorf("finding a place for the Snowflake state file: %w; name one that can be written", err)
	}
	// The lock has a file of its own, because the state file is replaced.
	f := &fileStore{path: path, lock: flock.New(path + ".lock"), state: state{worker: worker, layout: cfg.Layout.String()}}
	if locked, err := f.lock.TryLock(); err != nil {
		return nil, fmt.Errorf("locking the Snowflake state file: %w", err)
	} else if !locked {
		return nil, fmt.Errorf("%w: another generator holds %s; close it, or give this one another worker", allot.ErrUnsafe, path)
	}
	var g *Generator
	if err = f.load(); err == nil {
		g, err = start(context.Background(), cfg, f, math.MaxInt64) // it renews only when it runs low
	}
	if err != nil {
		return nil, errors.Join(err, f.lock.Unlock())
	}
	return g, nil
}

// statePath returns the state file's absolute path, and creates its directory. It follows
// symbolic links, so that two names for one file share one lock.
func statePath(path string, worker int) (string, error) {
	if path == "" {
		dir, err := os.UserConfigDir()
		if err != nil {
			return "", err
		}
		path = filepath.Join(dir, "allot", fmt.Sprintf("snowflake-%d.state", worker))
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	if _, err := os.Lstat(path); err == nil {
		return filepath.EvalSymlinks(path)
	}
	return path, os.MkdirAll(filepath.Dir(path), 0o700)
}

// A fileStore is the [reservationStore] of a fixed worker. IDs are unique across restarts
// because it saves the end of each reservation before that is used, and the next
// generator starts after the saved end.
type fileStore struct {
	path  string
	lock  *flock.Flock
	state state // as last saved
	from  int64 // just after the previous generator's reservation
}

func (f *fileStore) load() error {
	r, err := os.Open(f.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer r.Close()
	text, err := io.ReadAll(io.LimitReader(r, 1024))
	if err != nil {
		return err
	}
	stored, err := parseState(string(text))
	switch {
	case err != nil:
		return fmt.Errorf("%w: %s %w", allot.ErrUnsafe, f.path, err)
	case stored.worker != f.state.worker || stored.layout != f.state.layout:
		return fmt.Errorf("%w: %s belongs to worker %d of layout %s; use those, or another state file", allot.ErrUnsafe, f.path, stored.worker, stored.layout)
	}
	f.state, f.from = stored, stored.until+1
	return nil
}

func (f *fileStore) reserve(_ context.Context, req request) (reservation, error) {
	until := max(f.state.until, max(req.need, f.from)+fileRunway)
	return reservation{workers: []int{f.state.worker}, from: f.from, until: until}, f.save(until)
}

func (f *fileStore) release(_ context.Context, lastUsed int64) error {
	return errors.Join(f.save(min(f.state.until, max(f.from-1, lastUsed))), f.lock.Unlock())
}

func (f *fileStore) save(until int64) error {
	next := f.state
	next.until = until
	if err := replaceFile(f.path, next.String()); err != nil {
		return fmt.Errorf("%w: writing the Snowflake state file: %w", allot.ErrUnavailable, err)
	}
	f.state = next
	return nil
}

// replaceFile writes a file durably. After a crash it holds the old text or the new.
func replaceFile(path, text string) error {
	tmp, err := os.Create(path + ".tmp")
	if err != nil {
		return err
	}
	_, err = tmp.WriteString(text)
	if err := errors.Join(err, tmp.Sync(), tmp.Close()); err != nil {
		return err
	}
	if err := os.Rename(tmp.Name(), path); err != nil {
		return err
	}
	if runtime.GOOS == "windows" {
		return nil // it cannot sync a directory
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
