package httpapi

import (
	_ "embed" // for the files below
	"net/http"
)

var (
	//go:embed dashboard/index.html
	page []byte
	//go:embed dashboard/dashboard.css
	style []byte
	//go:embed dashboard/dashboard.js
	script []byte
	//go:embed dashboard/icon.svg
	icon []byte
	//go:embed openapi.yaml
	description []byte
)

// policy lets the page load its own files and nothing else. Trusted Types makes
// the browser refuse any text that the script would parse as HTML.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// assets are the same on every server, and so public.
func assets() []route {
	file := func(path, contentType string, body []byte) route {
		return route{methods: "GET", path: path, serve: func(c call) error {
			c.w.Header().Set("Content-Security-Policy", policy)
			c.w.Header().Set("X-Content-Type-Options", "nosniff")
			return c.send(http.StatusOK, []string{contentType}, body)
		}}
	}
	return []route{
		file("/", "text/html; charset=utf-8", page),
		file("/dashboard.css", "text/css; charset=utf-8", style),
		file("/dashboard.js", "text/javascript; charset=utf-8", script),
		file("/icon.svg", "image/svg+xml", icon),
		file("/openapi.yaml", "application/yaml", description),
	}
}
