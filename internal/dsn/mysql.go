package dsn

import (
	"cmp"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
)

var (
	// mysqlForm is the Go driver's USER:PASSWORD@NETWORK(ADDRESS)/DATABASE?PARAMETERS,
	// in which the password is not escaped.
	mysqlForm  = regexp.MustCompile(`^(?:([^:]*)(?::(.*))?@)?([\w.+-]*\([^()@]*\)|tcp|unix|)/([^/?@;&=]*)(?:\?(.*))?$`)
	endsInPort = regexp.MustCompile(`:\d+$`)
)

func readMySQL(driver, scheme, rest string) (Target, error) {
	u, err := splitMySQL(scheme, rest)
	if err != nil {
		return Target{}, err
	}
	given, err := splitQuery(u.RawQuery, true)
	if err != nil {
		return Target{}, err
	}
	password, _ := u.User.Password()
	defaults := params{{"user", u.User.Username()}, {"password", password}}
	if scheme == "jdbc:mysql" {
		defaults.set("tls", "preferred") // as in Connector/J
	}
	ps, err := translate(forMySQL, scheme, defaults, given)
	if err != nil {
		return Target{}, err
	}
	// The driver's parser does not say which parameter it rejects, so try each by itself
	// first.
	for _, p := range ps {
		db, err := sql.Open(driver, "/?"+p.String())
		if err != nil {
			return Target{}, fmt.Errorf("parameter %s: %w", p.name, err)
		}
		_ = db.Close() // it never connected
	}

	network, address, ok := strings.Cut(strings.TrimSuffix(u.Host, ")"), "(")
	if !ok {
		network, address = "", unescape(u.Host)
	}
	switch socket := ps.get("socket"); {
	case u.Path == "":
		return Target{}, errors.New("no database name; add it after the host, as in mysql://USER@HOST:3306/DATABASE")
	case strings.Contains(address, ","):
		return Target{}, errors.New("more than one host; name the primary, or a proxy in front of it")
	case socket != "" && address != "" && endsInPort.ReplaceAllString(address, "") != "localhost":
		return Target{}, errors.New("both a host and a socket; keep one of them")
	case strings.Contains(ps.get("user"), ":") || strings.ContainsAny(address+socket, "()@"):
		return Target{}, errors.New("the MySQL driver takes no colon in a user name, and no parenthesis or @ in an address")
	case socket != "", network == "" && strings.HasPrefix(address, "/"):
		network, address = "unix", cmp.Or(socket, address)
	case cmp.Or(network, "tcp") == "tcp" && !endsInPort.MatchString(address):
		address = cmp.Or(address, "127.0.0.1") + ":3306"
	}
	server := cmp.Or(network, "tcp") + "(" + address + ")"
	if network == "unix" {
		address = server
	}
	dsn := ps.get("user") + ":" + ps.get("password") + "@" + server + "/" + url.PathEscape(u.Path) + "?" + ps.query("user", "password", "socket")
	return Target{Driver: driver, DSN: dsn, location: "mysql://" + address + "/" + u.Path}, nil
}

// splitMySQL takes apart a URL or, if there is no scheme, the Go driver's own form.
// The Host of the result is HOST:PORT or NETWORK(ADDRESS).
func splitMySQL(scheme, rest string) (*url.URL, error) {
	if scheme != "" {
		return SplitURL(rest)
	}
	m := mysqlForm.FindStringSubmatch(rest)
	user, password, server, database, query := m[1], m[2], m[3], m[4], m[5]
	if server == "tcp" || server == "unix" {
		server += "()" // a network with its default address, and not a host of that name
	}
	return &url.URL{User: url.UserPassword(user, password), Host: server, Path: unescape(database), RawQuery: query}, nil
}
