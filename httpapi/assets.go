package httpapi

import (
	"embed"
	"io/fs"
	"net/http"
	"path"
	"strings"
)

var (
	//go:embed dashboard
	dashboardFiles embed.FS
	//go:embed openapi.yaml
	description []byte
)

// contentPolicy lets the page load its own files and nothing else. Trusted Types
// makes the browser refuse any text that the script would parse as HTML.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// assets returns the routes of the dashboard's files and of openapi.yaml. They are
// the same on every server, so they need no token.
func assets() []route {
	// Package mime is not used, because the host's own tables override it.
	contentTypes := map[string]string{
		".html": "text/html; charset=utf-8",
		".css":  "text/css; charset=utf-8",
		".js":   "text/javascript; charset=utf-8",
		".svg":  "image/svg+xml",
	}
	routes := []route{{methods: "GET", path: "/openapi.yaml", serve: sendDescription}}
	files, _ := fs.Glob(dashboardFiles, "dashboard/*") // it fails only for a malformed pattern
	for _, file := range files {
		name := strings.TrimSuffix(path.Base(file), "index.html")
		routes = append(routes, route{methods: "GET", path: "/" + name, serve: func(c call) error {
			body, err := dashboardFiles.ReadFile(file)
			if err != nil {
				return err
			}
			return sendAsset(c, contentTypes[path.Ext(file)], body)
		}})
	}
	return routes
}

// sendDescription gives a browser plain text, because it would download YAML and not show it.
func sendDescription(c call) error {
	if strings.Contains(c.r.Header.Get("Accept"), "text/html") {
		return sendAsset(c, "text/plain; charset=utf-8", description)
	}
	return sendAsset(c, "application/yaml", description)
}

func sendAsset(c call, contentType string, body []byte) error {
	c.w.Header().Set("Content-Security-Policy", contentPolicy)
	c.w.Header().Set("X-Content-Type-Options", "nosniff")
	return c.send(http.StatusOK, []string{contentType}, body)
}
