// Package api is the HTTP API and the web page of `appliance serve`.
package api

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/labstack/echo/v4"
	"golang.org/x/net/netutil"

	"github.com/gpu-acceptance/appliance/api/runs"
	"github.com/gpu-acceptance/appliance/api/store"
	"github.com/gpu-acceptance/appliance/api/web"
	"github.com/gpu-acceptance/appliance/bundles/keys"
)

// Config is what a server is made of.
type Config struct {
	Tokens Tokens
	Store  *store.Store
	// Hosts are names that a request's Host header may hold, beside loopback, the address
	// that it came to and the names in Certificate.
	Hosts []string
	// Certificate, unless nil, turns TLS on.
	Certificate *tls.Certificate
	Limits      Limits
	// Log takes one line for each request. Nil discards them.
	Log io.Writer
	// Runs is the host's queue. Its owner closes it.
	Runs *runs.Queue
	// PublicKey is that of the key which signs the runs, if there is one.
	PublicKey *keys.Public
}

// Route is one line of the route table.
type Route struct {
	Method string
	// Path is in echo's form: /v1/bundles/:id. A last * is {path} in the OpenAPI document.
	Path string
	// Role is what the caller needs. A route that states none is refused by New.
	Role    Role
	Handler echo.HandlerFunc
	// Upload lets the body be as large as a bundle, and counts the request against Limits.Uploads.
	Upload bool
	// Page marks a route of the web page, which the OpenAPI document leaves out.
	Page bool
	// OnProblem, unless nil, shows an error to a client that asks for HTML.
	OnProblem func(echo.Context, *Problem) error
}

// Server answers the routes of its table.
type Server struct {
	config   Config
	echo     *echo.Echo
	site     *web.Site
	log      *slog.Logger
	metrics  *metrics
	sessions sessions
	failures failures
	uploads  uploads
	// draining is closed when the server begins to stop. Endless answers, such as event streams, must then end.
	draining chan struct{}
}

// Routes is the route table.
func (s *Server) Routes() []Route {
	return slices.Concat(
		s.serverRoutes(),
		s.bundleRoutes(),
		s.countersignRoutes(),
		s.runRoutes(),
		s.hostRoutes(),
		s.pageRoutes(),
	)
}

func (s *Server) serverRoutes() []Route {
	return []Route{
		{Method: http.MethodGet, Path: "/healthz", Role: Public, Handler: health},
		{Method: http.MethodGet, Path: "/metrics", Role: RoleRead, Handler: s.metrics.handler()},
		{Method: http.MethodGet, Path: "/v1/openapi.json", Role: RoleRead, Handler: serveOpenAPI},
	}
}

func health(c echo.Context) error { return c.JSON(http.StatusOK, map[string]string{"status": "ok"}) }

// New makes a server.
func New(config Config) (*Server, error) {
	config.Limits = config.Limits.withDefaults()
	s := &Server{
		config: config, echo: echo.New(), log: NewLog(config.Log), metrics: newMetrics(config),
		site: web.New(), draining: make(chan struct{}),
	}
	s.echo.Logger.SetOutput(io.Discard)
	s.echo.Use(s.observe, s.pace, s.answerErrors, s.guard)
	for _, route := range s.Routes() {
		if err := s.add(route); err != nil {
			return nil, err
		}
	}
	return s, nil
}

func (s *Server) add(route Route) error {
	if !slices.Contains([]Role{Public, SignedIn, RoleRead, RoleSubmit, RoleRun}, route.Role) {
		return fmt.Errorf("the route %s %s states no role", route.Method, route.Path)
	}
	s.echo.Add(route.Method, route.Path, func(c echo.Context) error {
		exchangeOf(c).route = route
		if err := s.authorize(c, route.Role); err != nil {
			return err
		}
		return s.limited(c, route)
	})
	return nil
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.echo.ServeHTTP(w, r) }

// Serve answers until ctx ends, and then lets the requests under way finish, for at most Limits.Drain.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	limits := s.config.Limits
	server := &http.Server{
		Handler: s, ReadHeaderTimeout: limits.Stall, IdleTimeout: 4 * limits.Stall, MaxHeaderBytes: 32 << 10,
		HTTP2:    &http.HTTP2Config{WriteByteTimeout: limits.Stall},
		ErrorLog: slog.NewLogLogger(s.log.Handler(), slog.LevelWarn), DisableGeneralOptionsHandler: true,
	}
	listener = netutil.LimitListener(listener, limits.Connections)
	failed := make(chan error, 1)
	go func() {
		if s.config.Certificate == nil {
			failed <- server.Serve(listener)
			return
		}
		server.TLSConfig = &tls.Config{
			Certificates: []tls.Certificate{*s.config.Certificate}, MinVersion: tls.VersionTLS12,
		}
		failed <- server.ServeTLS(listener, "", "")
	}()
	var err error
	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	close(s.draining)
	began := time.Now()
	patience, cancel := context.WithTimeout(context.WithoutCancel(ctx), limits.Drain)
	defer cancel()
	if server.Shutdown(patience) != nil {
		s.log.Warn("cut off the requests that had not finished", "after", time.Since(began).Round(time.Millisecond))
		err = errors.Join(err, server.Close())
	}
	return err
}
