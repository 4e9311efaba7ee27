package dsn

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// sqlitePath reads what follows "sqlite:". The path is literal: "?" starts
// parameters only where NAME= follows it, and nothing is unescaped.
func sqlitePath(s string, sqlAlchemy bool) (Target, error) {
	if uri, ok := strings.CutPrefix(s, "file:"); ok {
		return sqliteURI(uri)
	}
	path, query := cutSQLiteQuery(strings.TrimSpace(s))
	if rest, ok := strings.CutPrefix(path, "///"); ok {
		// Three slashes start a relative path in SQLAlchemy and an absolute one elsewhere.
		switch {
		case sqlAlchemy, rest == "", strings.HasPrefix(rest, "/"), strings.HasPrefix(rest, "./"),
			strings.HasPrefix(rest, "../"), strings.HasPrefix(rest, ":"), filepath.IsAbs(rest):
			path = rest
		case areTwoFiles(rest, "/"+rest):
			return Target{}, fmt.Errorf("it could mean two files; write sqlite:%s or sqlite:/%[1]s", rest)
		default:
			path = "/" + rest
		}
	} else {
		path = strings.TrimPrefix(path, "//")
	}
	// A shell leaves a tilde alone in the middle of a word.
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		home, err := os.UserHomeDir()
		if err != nil {
			return Target{}, fmt.Errorf("cannot expand ~: %w", err)
		}
		path = filepath.Join(home, rest)
	}
	return sqliteTarget(path, query)
}

// areTwoFiles reports whether relative exists and is not the file absolute.
func areTwoFiles(relative, absolute string) bool {
	r, err := os.Stat(relative)
	if err != nil {
		return false
	}
	a, err := os.Stat(absolute)
	return err != nil || !os.SameFile(r, a)
}

// sqliteURI reads what follows "file:", in which %XX is an escape.
func sqliteURI(s string) (Target, error) {
	path, query := cutSQLiteQuery(s)
	if rest, ok := strings.CutPrefix(path, "//"); ok {
		path = strings.TrimPrefix(rest, "localhost")
		if !strings.HasPrefix(path, "/") {
			return Target{}, errors.New("a file: URI names no host; write file:///ABSOLUTE/PATH or sqlite:PATH")
		}
	}
	return sqliteTarget(unescape(path), query)
}

func cutSQLiteQuery(s string) (path, query string) {
	if at := queryStart.FindStringIndex(s); at != nil {
		return s[:at[0]], s[at[0]+1:]
	}
	return s, ""
}

var errInMemory = errors.New("an in-memory or temporary SQLite database would start again at 1; name a file, as in sqlite:ids.db")

func sqliteTarget(path, query string) (Target, error) {
	if path == "" || strings.EqualFold(path, ":memory:") {
		return Target{}, errInMemory
	}
	ps, ok := splitQuery(query, unescapeForm)
	if !ok || strings.ContainsRune(path, 0) || swallowedSecret.MatchString(path) {
		return Target{}, errors.New("expected sqlite:PATH or sqlite:PATH?NAME=VALUE&NAME=VALUE")
	}
	values := url.Values{}
	for _, p := range ps {
		switch name := strings.ToLower(p.name); {
		case name == "mode" && listed(p.value, "memory"), name == "vfs" && listed(p.value, "memdb"):
			return Target{}, errInMemory
		case listed(name, "nolock immutable vfs"):
			return Target{}, p.refuse("can bypass SQLite's locks, and two processes would then issue the same IDs; remove it")
		case listed(name, "busy_timeout foreign_keys journal_mode synchronous"): // JDBC's spelling
			values.Add("_"+name, p.value)
		case listed(name, "mode cache"), strings.HasPrefix(name, "_"):
			values.Add(name, p.value)
		default:
			return Target{}, p.refuse("is not supported; remove it, or if the ? belongs to the path, write file:PATH with %3F for it")
		}
	}
	// Without a timeout, a second process fails at once instead of waiting its turn.
	setsTimeout := func(pragma string) bool { return strings.Contains(strings.ToLower(pragma), "busy_timeout") }
	if !values.Has("_busy_timeout") && !values.Has("_timeout") && !slices.ContainsFunc(values["_pragma"], setsTimeout) {
		values.Add("_pragma", "busy_timeout(5000)")
	}
	uri := (&url.URL{Path: filepath.ToSlash(path)}).EscapedPath()
	if strings.HasPrefix(uri, "//") {
		uri = "//" + uri // or the first folder would be read as a host
	}
	return Target{SQLite, "file:" + uri + "?" + values.Encode()}, nil
}

func describeSQLite(dsn string) string {
	path, _, _ := strings.Cut(strings.TrimPrefix(dsn, "file:"), "?")
	return "sqlite:" + unescape(strings.TrimPrefix(path, "//"))
}
