package dsn

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"regexp"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/allot/allot"
)

// A RedisTarget is a Redis to connect to. Exactly one field is set. Printing or
// logging it shows where it points, without credentials.
type RedisTarget struct {
	Single   *redis.Options         `json:"-"`
	Sentinel *redis.FailoverOptions `json:"-"`
	Cluster  *redis.ClusterOptions  `json:"-"`
}

var (
	redisScheme = regexp.MustCompile(`^(?:redis|valkey)(s?)(?:[+-](sentinel|cluster))?$`)
	socketTail  = regexp.MustCompile(`^()(/[^?@]+)(?:\?(.*))?$`)
)

// Redis reads a Redis address. Parameters are go-redis's, and errors wrap
// [allot.ErrInvalid].
//
//	host:6379
//	redis://user:password@host:6379/0      rediss:// for TLS
//	unix://user:password@/path?db=0
//	redis://a:26379,b:26379?master_name=m  Sentinel
//	redis://a:6379,b:6379                  Cluster; redis+cluster:// for one seed
//
// With Sentinel, the credentials before the host are the sentinels' own, and the
// parameters username and password are the primary's.
func Redis(s string) (RedisTarget, error) {
	t, err := parseRedis(s)
	if err != nil {
		return RedisTarget{}, fmt.Errorf("%w: Redis address: %s", allot.ErrInvalid, err.Error())
	}
	return t, nil
}

func parseRedis(s string) (RedisTarget, error) {
	s, err := trim(s)
	if err != nil {
		return RedisTarget{}, err
	}
	scheme, rest, ok := strings.Cut(s, "://")
	if !ok {
		scheme, rest = "redis", s
	}
	scheme = strings.ToLower(scheme)
	tail, kind := serverTail, ""
	if m := redisScheme.FindStringSubmatch(scheme); m != nil {
		scheme, kind = "redis"+m[1], m[2]
	} else if scheme == "unix" {
		tail = socketTail
	} else {
		return RedisTarget{}, errors.New("not a known form; write redis://USER:PASSWORD@HOST:PORT/DB, or rediss:// for TLS")
	}
	a, err := splitURL(rest, tail, unescapeForm)
	if err != nil {
		return RedisTarget{}, err
	}
	return a.redisTarget(scheme, kind)
}

func (a address) redisTarget(scheme, kind string) (RedisTarget, error) {
	u, query := url.URL{Scheme: scheme, Path: a.path}, url.Values{}
	if scheme != "unix" {
		addrs, err := redisAddrs(a.hosts)
		if err != nil {
			return RedisTarget{}, err
		}
		u.Host, query["addr"] = addrs[0], addrs[1:]
	}
	var user, password string
	for _, p := range a.params {
		switch name := strings.ToLower(p.name); name {
		case "username":
			user = p.value
		case "password":
			password = p.value
		default:
			query.Add(name, p.value)
		}
	}
	u.RawQuery = query.Encode()

	var t RedisTarget
	var err error
	switch {
	case kind == "sentinel" && query.Get("master_name") == "":
		return t, errors.New("no primary is named; add ?master_name=NAME")
	case query.Get("master_name") != "":
		if t.Sentinel, err = redis.ParseFailoverURL(u.String()); err == nil {
			t.Sentinel.SentinelUsername, t.Sentinel.SentinelPassword = a.user, a.password
			t.Sentinel.Username, t.Sentinel.Password = user, password
		}
	case kind == "cluster" || len(query["addr"]) > 0:
		if a.path != "" && a.path != "0" {
			return t, errors.New("a cluster has only database 0; remove the path")
		}
		if t.Cluster, err = redis.ParseClusterURL(u.String()); err == nil {
			t.Cluster.Username, t.Cluster.Password = cmp.Or(user, a.user), cmp.Or(password, a.password)
		}
	default:
		if t.Single, err = redis.ParseURL(u.String()); err == nil {
			t.Single.Username, t.Single.Password = cmp.Or(user, a.user), cmp.Or(password, a.password)
		}
	}
	if err != nil {
		if urlErr, ok := errors.AsType[*url.Error](err); ok {
			err = urlErr.Err
		}
		return RedisTarget{}, a.params.explain(err)
	}
	return t, nil
}

func redisAddrs(hosts string) ([]string, error) {
	var addrs []string
	for h := range strings.SplitSeq(hosts, ",") {
		host, port, err := splitHost(h)
		if err != nil {
			return nil, err
		}
		if h == "" || strings.Contains(h, "(") {
			return nil, errors.New("no host; write redis://HOST:PORT, or unix:///PATH for a socket")
		}
		addrs = append(addrs, net.JoinHostPort(cmp.Or(host, "localhost"), cmp.Or(port, "6379")))
	}
	return addrs, nil
}

// Open returns a client for t, which the caller closes.
func (t RedisTarget) Open() redis.UniversalClient {
	switch {
	case t.Sentinel != nil:
		t.Sentinel.ContextTimeoutEnabled = true
		return redis.NewFailoverClient(t.Sentinel)
	case t.Cluster != nil:
		t.Cluster.ContextTimeoutEnabled = true
		return redis.NewClusterClient(t.Cluster)
	}
	t.Single.ContextTimeoutEnabled = true
	return redis.NewClient(t.Single)
}

// String says where t points, as in redis://cache.example:6379/0.
func (t RedisTarget) String() string {
	switch {
	case t.Sentinel != nil:
		return fmt.Sprintf("redis+sentinel://%s/%d?master_name=%s",
			strings.Join(t.Sentinel.SentinelAddrs, ","), t.Sentinel.DB, t.Sentinel.MasterName)
	case t.Cluster != nil:
		return "redis+cluster://" + strings.Join(t.Cluster.Addrs, ",")
	case t.Single == nil:
		return "no Redis"
	case t.Single.Network == "unix":
		return fmt.Sprintf("unix://%s?db=%d", t.Single.Addr, t.Single.DB)
	}
	return fmt.Sprintf("redis://%s/%d", t.Single.Addr, t.Single.DB)
}

// GoString keeps the password out of %#v.
func (t RedisTarget) GoString() string { return t.String() }

// LogValue keeps the password out of logs.
func (t RedisTarget) LogValue() slog.Value { return slog.StringValue(t.String()) }
