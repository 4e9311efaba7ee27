package dsn

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// neverUnderRoot matches the paths after "sqlite:///" that nobody means to be under
// the root folder, such as "./ids.db", "/var/ids.db" and "C:/ids.db".
var neverUnderRoot = regexp.MustCompile(`^(\.{0,2}/|:|[A-Za-z]:|$)`)

// readSQLite reads sqlite:PATH, where the path is literal, or a file: URI, where %XX is an escape.
func readSQLite(driver, scheme, rest string) (Target, error) {
	written, query := cutQuery(strings.TrimSpace(rest))
	written, hasFilePrefix := strings.CutPrefix(written, "file:")
	path, twoSlashes := strings.CutPrefix(written, "//")
	// sqlite:///ids.db is a relative path to SQLAlchemy, and the absolute path /ids.db to
	// everyone else.
	relative, threeSlashes := strings.CutPrefix(written, "///")
	switch isURI := scheme == "file" || hasFilePrefix; {
	case isURI && twoSlashes && !threeSlashes:
		return Target{}, errors.New("a file: URI names no host; write file:///ABSOLUTE/PATH or sqlite:PATH")
	case isURI:
		path = unescape(path)
	case threeSlashes && (strings.Contains(scheme, "+") || neverUnderRoot.MatchString(relative)):
		path = relative
	case threeSlashes && isAnotherFile(relative, path):
		return Target{}, fmt.Errorf("it could mean two files; write sqlite:%s or sqlite:/%[1]s", relative)
	case strings.HasPrefix(path, "~/"): // the shell does not expand the ~ of sqlite:~/ids.db
		home, err := os.UserHomeDir()
		if err != nil {
			return Target{}, err
		}
		path = home + path[1:]
	}
	given, err := splitQuery(query, true)
	if err != nil || strings.ContainsRune(path, 0) || passwordParam.MatchString(path) {
		return Target{}, errors.New("expected sqlite:PATH or sqlite:PATH?NAME=VALUE&NAME=VALUE")
	}
	var ps params
	inMemory := path == "" || strings.EqualFold(path, ":memory:")
	for _, p := range given {
		switch name := strings.ToLower(p.name); {
		case p.matches("mode=memory vfs=memdb"):
			inMemory = true
		case p.matches("nolock immutable vfs"):
			return Target{}, fmt.Errorf("parameter %s can bypass SQLite's locks, and two processes would then issue the same IDs; remove it", p.name)
		case p.matches("busy_timeout foreign_keys journal_mode synchronous"): // JDBC's spelling
			ps = append(ps, param{"_" + name, p.value})
		case p.matches("mode cache"), name[0] == '_':
			ps = append(ps, param{name, p.value})
		default:
			return Target{}, fmt.Errorf("parameter %s is not supported; remove it, or if the ? belongs to the path, write file:PATH with %%3F for it", p.name)
		}
	}
	if inMemory {
		return Target{}, errors.New("an in-memory or temporary SQLite database would start again at 1; name a file, as in sqlite:ids.db")
	}
	if !strings.Contains(strings.ToLower(ps.query()), "_timeout") {
		ps = append(ps, param{"_pragma", "busy_timeout(5000)"}) // or a second process fails at once instead of waiting its turn
	}
	uri := url.URL{Scheme: "file", Path: filepath.ToSlash(path)}
	uri.Opaque, uri.RawQuery = uri.EscapedPath(), ps.query()
	if strings.HasPrefix(uri.Opaque, "//") {
		uri.Opaque = "//" + uri.Opaque // or the first folder would be read as a host
	}
	return Target{Driver: driver, DSN: uri.String(), location: "sqlite:" + uri.Path}, nil
}

// isAnotherFile reports whether relative exists and is not the file absolute.
func isAnotherFile(relative, absolute string) bool {
	r, err := os.Stat(relative)
	a, absoluteErr := os.Stat(absolute)
	return err == nil && (absoluteErr != nil || !os.SameFile(r, a))
}
