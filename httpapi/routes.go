package httpapi

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/allot/allot/internal/service"
	"github.com/allot/allot/internal/wire"
)

// public is the scope of a route that anyone may call.
const public Scope = 0

// A route is one operation of openapi.yaml.
type route struct {
	methods, path  string
	scope          Scope
	params         string // the query parameters that it takes
	serve          func(call) error
	ignoresUnknown bool // ignores unknown parameters, as Leaf does
	hot            bool // takes GET and POST, ends in {tag}, and is tried before the mux
}

func (h *Handler) routes() []route {
	const getOrPost = "GET POST"
	return []route{
		{methods: getOrPost, path: "/v1/ids/{tag}", scope: Draw, params: "count mode format", serve: h.issueIDs, hot: true},
		{methods: getOrPost, path: "/v1/tickets", scope: Draw, params: "count format", serve: h.issueTickets},
		{methods: getOrPost, path: "/v1/snowflakes", scope: Draw, params: "count format", serve: h.issueSnowflakes},
		{methods: "GET", path: "/v1/snowflakes/{id}", scope: Draw, serve: h.decodeSnowflake},
		{methods: getOrPost, path: "/v1/uuids", scope: Draw, params: "count version format", serve: h.issueUUIDs},
		{methods: getOrPost, path: "/v1/serials/{tag}", scope: Draw, params: "count format", serve: h.issueSerials},
		{methods: getOrPost, path: "/v1/opaque/{tag}", scope: Draw, params: "count mode alphabet format", serve: h.issueOpaque},
		{methods: "GET", path: "/v1/opaque/{tag}/encode/{id}", scope: Decode, params: "alphabet format", serve: h.encodeOpaque},
		{methods: "GET", path: "/v1/opaque/{tag}/decode/{public}", scope: Decode, params: "alphabet format", serve: h.decodeOpaque},
		{methods: "POST", path: "/v1/segments/{tag}", scope: Lease, params: "want", serve: h.takeSegment},
		{methods: "POST", path: "/v1/floors", scope: Lease, serve: h.sendFloors},

		{methods: "GET", path: "/v1/tags", scope: Read, params: "prefix after limit", serve: h.listTags},
		{methods: "POST", path: "/v1/tags", scope: Admin, serve: h.createTag},
		{methods: "GET", path: "/v1/tags/{tag}", scope: Read, serve: h.getTag},
		{methods: "PATCH", path: "/v1/tags/{tag}", scope: Admin, serve: h.setTag},
		{methods: "POST", path: "/v1/tags/{tag}/retire", scope: Admin, serve: h.retireTag},
		{methods: "POST", path: "/v1/tags/{tag}/revive", scope: Admin, serve: h.reviveTag},
		{methods: "POST", path: "/v1/tags/{tag}/advance", scope: Admin, serve: h.advanceTag},

		{methods: getOrPost, path: "/api/segment/get/{tag}", scope: Draw, serve: h.leafSegment, ignoresUnknown: true, hot: true},
		{methods: getOrPost, path: "/api/snowflake/get/{key}", scope: Draw, serve: h.leafSnowflake, ignoresUnknown: true},
		{methods: getOrPost, path: "/decodeSnowflakeId", scope: Draw, params: "snowflakeId", serve: h.leafDecode, ignoresUnknown: true},

		{methods: "GET", path: "/v1/status", scope: Read, params: "q sort offset after limit", serve: h.status},
		{methods: "GET", path: "/metrics", scope: Read, serve: h.metrics},
		{methods: "GET", path: "/healthz", serve: live},
		{methods: "GET", path: "/readyz", serve: h.ready},
	}
}

// A call is one request, with what has been read from it so far.
type call struct {
	w      http.ResponseWriter
	r      *http.Request
	tag    string // from the path
	query  query
	caller *service.Grant

	// showCause puts a server error's own text in the reply, although that can name
	// the database's address and user. It is set for an admin who changes a tag.
	showCause bool
}

// An endpoint is a route, with the values that are computed once at start.
type endpoint struct {
	route
	names     []string // of its query parameters
	tagged    bool     // its path has a {tag}
	succeeded prometheus.Counter
}

// mount builds the mux. It matches methods itself, so that a wrong one gets a problem
// in JSON, and so that HEAD does not reach the routes that issue IDs.
func (h *Handler) mount() {
	paths := map[string]map[string]*endpoint{}
	for _, rt := range slices.Concat(h.routes(), assets()) {
		e := &endpoint{
			route: rt, names: strings.Fields(rt.params), tagged: strings.Contains(rt.path, "{tag}"),
			succeeded: h.requests.WithLabelValues(rt.path, "2xx"),
		}
		if rt.hot {
			h.hot = append(h.hot, e)
		}
		if paths[rt.path] == nil {
			paths[rt.path] = map[string]*endpoint{}
		}
		for method := range strings.FieldsSeq(rt.methods) {
			paths[rt.path][method] = e
			// A HEAD would take IDs that nobody sees.
			if method == http.MethodGet && rt.scope != Draw {
				paths[rt.path][http.MethodHead] = e
			}
		}
	}

	mux := http.NewServeMux()
	for path, methods := range paths {
		allow := strings.Join(slices.Sorted(maps.Keys(methods)), ", ")
		serve := func(w http.ResponseWriter, r *http.Request) {
			if e := methods[r.Method]; e != nil {
				h.serve(e, w, r, r.PathValue("tag"))
				return
			}
			w.Header().Set("Allow", allow)
			h.fail(call{w: w, r: r}, path, fmt.Errorf("%w: use %s", wire.ErrMethod, allow))
		}
		// A slash at the end changes nothing, as in Leaf.
		mux.HandleFunc(strings.TrimSuffix(path, "/")+"/{$}", serve)
		if path != "/" {
			mux.HandleFunc(path, serve)
		}
	}
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		h.fail(call{w: w, r: r}, "none", fmt.Errorf("%w: /openapi.yaml lists the routes; a slash in a tag is written %%2F", wire.ErrNoRoute))
	})
	h.mux = mux
}

func (h *Handler) serve(e *endpoint, w http.ResponseWriter, r *http.Request, tag string) {
	c := call{w: w, r: r, tag: tag}
	var err error
	if e.scope != public {
		c.caller, err = h.guard.admit(r, e.scope)
		c.showCause = err == nil && e.scope == Admin
	}
	if err == nil && e.tagged {
		err = c.caller.Check(c.tag)
	}
	if err == nil {
		c.query, err = e.parseQuery(r.URL.RawQuery)
	}
	if err == nil {
		err = e.serve(c)
	}
	if err != nil {
		h.fail(c, e.path, err)
		return
	}
	e.succeeded.Inc()
}
