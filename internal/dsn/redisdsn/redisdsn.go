// Package redisdsn parses Redis addresses. It is separate from package dsn, so that a
// program that only uses the allocator does not compile go-redis.
package redisdsn

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"regexp"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/allot/allot"
	"github.com/allot/allot/internal/dsn"
)

// schemePattern matches the schemes of Redis. For rediss+cluster, it captures the "s"
// that means TLS, and "cluster".
var schemePattern = regexp.MustCompile(`^(?:unix|(?:redis|valkey)(s?)(?:[+-](sentinel|cluster))?)$`)

// Open returns a client, which the caller closes. The parameters are go-redis's,
// and errors wrap [allot.ErrInvalid].
//
//	host:6379
//	redis://user:password@host:6379/0      rediss:// for TLS
//	unix://user:password@/path?db=0
//	redis://a:26379,b:26379?master_name=m  Sentinel
//	redis://a:6379,b:6379                  Cluster; redis+cluster:// for one seed
//
// With Sentinel, the credentials before the host are the sentinels' own, and the
// parameters username and password are the primary's.
func Open(address string) (redis.UniversalClient, error) {
	client, err := open(address)
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		err = urlErr.Err // without the URL, which holds the password
	}
	if err != nil {
		return nil, fmt.Errorf("%w: Redis address: %w", allot.ErrInvalid, err)
	}
	return client, nil
}

func open(address string) (redis.UniversalClient, error) {
	address, err := dsn.Trim(address)
	if err != nil {
		return nil, err
	}
	scheme, rest, ok := strings.Cut(address, "://")
	if !ok {
		scheme, rest = "redis", address
	}
	u, err := dsn.SplitURL("//" + rest)
	if err != nil {
		return nil, err
	}
	query, err := url.ParseQuery(u.RawQuery)
	m := schemePattern.FindStringSubmatch(strings.ToLower(scheme))
	isSocket := strings.EqualFold(scheme, "unix")
	switch {
	case err != nil, m == nil, isSocket && u.Host != "", !isSocket && u.Host == "":
		return nil, errors.New("not a known form; write redis://USER:PASSWORD@HOST:PORT/DB?NAME=VALUE, rediss:// for TLS, or unix:///PATH")
	case m[2] == "sentinel" && !query.Has("master_name"):
		return nil, errors.New("no primary is named; add ?master_name=NAME")
	}
	u.Scheme, u.Path = "unix", "/"+u.Path
	if !isSocket {
		var addrs []string
		for host := range strings.SplitSeq(u.Host, ",") {
			one := url.URL{Host: host}
			addrs = append(addrs, net.JoinHostPort(cmp.Or(one.Hostname(), "localhost"), cmp.Or(one.Port(), "6379")))
		}
		// go-redis takes the first address in the URL, and the others as parameters.
		u.Scheme, u.Host = "redis"+m[1], addrs[0]
		query["addr"] = append(addrs[1:], query["addr"]...)
	}
	client, err := newClient(u, query, m[2] == "cluster" || len(query["addr"]) > 0)
	if err != nil && query.Has("password") {
		// go-redis would quote the rest of a password that has an unescaped & in it.
		return nil, errors.New("go-redis rejects the database number or a parameter; in a password, write & as %26")
	}
	return client, err
}

func newClient(u *url.URL, query url.Values, cluster bool) (redis.UniversalClient, error) {
	if query.Has("master_name") {
		u.RawQuery = query.Encode()
		o, err := redis.ParseFailoverURL(u.String())
		if err != nil {
			return nil, err
		}
		o.ContextTimeoutEnabled = true
		return redis.NewFailoverClient(o), nil
	}
	// Of go-redis's parsers, only the one for Sentinel accepts credentials as parameters.
	// For the others, move them before the host.
	password, _ := u.User.Password()
	u.User = url.UserPassword(cmp.Or(query.Get("username"), u.User.Username()), cmp.Or(query.Get("password"), password))
	rest := maps.Clone(query)
	rest.Del("username")
	rest.Del("password")
	u.RawQuery = rest.Encode()
	if !cluster {
		o, err := redis.ParseURL(u.String())
		if err != nil {
			return nil, err
		}
		o.ContextTimeoutEnabled = true
		return redis.NewClient(o), nil
	}
	if u.Path != "/" && u.Path != "/0" {
		return nil, errors.New("a cluster has only database 0; remove the path")
	}
	o, err := redis.ParseClusterURL(u.String())
	if err != nil {
		return nil, err
	}
	o.ContextTimeoutEnabled = true
	return redis.NewClusterClient(o), nil
}
