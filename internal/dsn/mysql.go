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
	u, err := SplitURL(rest)
	if m := mysqlForm.FindStringSubmatch(rest); scheme == "" {
		server := cmp.Or(map[string]string{"tcp": "tcp()", "unix": "unix()"}[m[3]], m[3])
		u, err = &url.URL{User: url.UserPassword(m[1], m[2]), Host: server, Path: unescape(m[4]), RawQuery: m[5]}, nil
	}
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
	ps, err := translate(true, scheme, defaults, given)
	if err != nil {
		return Target{}, err
	}
	// The driver's parser does not say which parameter it rejects, so it first gets one at a time.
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
	case socket != "" || strings.HasPrefix(address, "/") && network == "":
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
