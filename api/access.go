package api

import (
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/gpu-acceptance/appliance/internal/text"
)

// Caller is the token behind a request. It is zero when there is none.
type Caller struct {
	Name string
	Role Role
}

// Can says whether the caller may use a route that needs a role.
func (c Caller) Can(need Role) bool {
	switch need {
	case Public:
		return true
	case SignedIn:
		return c.Role != ""
	case RoleRead, RoleSubmit:
		return c.Role == need || c.Role == RoleReadSubmit || c.Role == RoleRun
	case RoleRun:
		return c.Role == RoleRun
	}
	return false
}

// callerOf is who sent a request. On a Public route, only a session is looked at.
func callerOf(c echo.Context) Caller { return exchangeOf(c).caller }

// strictPolicy is the content security policy of every answer that sets none of its own.
const strictPolicy = "default-src 'none'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"

// guard sets the headers that keep a browser strict, and refuses what another site may have sent.
func (s *Server) guard(next echo.HandlerFunc) echo.HandlerFunc {
	origins := http.NewCrossOriginProtection()
	return func(c echo.Context) error {
		r, header := c.Request(), c.Response().Header()
		header.Set("Content-Security-Policy", strictPolicy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("X-Frame-Options", "DENY")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Cross-Origin-Opener-Policy", "same-origin")
		// With no-referrer, a browser would send our own forms with the origin "null".
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		if !s.ownHost(r) {
			return problem(http.StatusMisdirectedRequest,
				"this server does not answer to the host %q; if the name is its own, start it with --host NAME",
				text.Clip(r.Host, 255))
		}
		// A link from elsewhere may open a page. No other site may embed or fetch one.
		site := r.Header.Get("Sec-Fetch-Site")
		embedded := (site == "cross-site" || site == "same-site") && r.Header.Get("Sec-Fetch-Dest") != "document"
		if embedded || origins.Check(r) != nil {
			return problem(http.StatusForbidden,
				"the request came from another site; use this server's own page, or a client that is not a browser")
		}
		// echo would answer OPTIONS by itself, with no token.
		if allowed, ok := c.Get(echo.ContextKeyHeaderAllow).(string); ok && r.Method == http.MethodOptions {
			header.Set("Allow", allowed)
			return echo.ErrMethodNotAllowed
		}
		return next(c)
	}
}

// ownHost prevents DNS rebinding, in which another site makes its own name resolve to this server.
func (s *Server) ownHost(r *http.Request) bool {
	host := hostName(r.Host)
	if address, err := netip.ParseAddr(host); err == nil {
		local, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
		if address.IsLoopback() || local != nil && local.IP.Equal(address.AsSlice()) {
			return true
		}
	}
	if cert := s.config.Certificate; cert != nil && cert.Leaf != nil && cert.Leaf.VerifyHostname(host) == nil {
		return true
	}
	return host == "localhost" || host != "" && slices.ContainsFunc(s.config.Hosts, func(own string) bool {
		return hostName(own) == host
	})
}

func hostName(hostPort string) string {
	if _, err := netip.ParseAddr(hostPort); err != nil {
		hostPort = (&url.URL{Host: strings.TrimSpace(hostPort)}).Hostname()
	}
	return strings.TrimSuffix(strings.ToLower(hostPort), ".")
}

func (s *Server) authorize(c echo.Context, need Role) (err error) {
	x := exchangeOf(c)
	if given := c.Request().Header.Get("Authorization"); given != "" && need != Public {
		scheme, secret, _ := strings.Cut(given, " ")
		if !strings.EqualFold(scheme, "Bearer") {
			return unauthorized(c, "the Authorization header must read `Bearer TOKEN`")
		}
		if x.caller, err = s.checkToken(c, secret); err != nil {
			return err
		}
	} else {
		x.caller = s.sessionCaller(c)
	}
	switch {
	case x.caller.Can(need):
		return nil
	case x.caller.Role == "":
		return unauthorized(c, "this needs a token; sign in, or send the header `Authorization: Bearer TOKEN`")
	}
	return problem(http.StatusForbidden, "this needs a token with the role %s, and the token %s has the role %s",
		need, x.caller.Name, x.caller.Role)
}

func unauthorized(c echo.Context, detail string) *Problem {
	c.Response().Header().Set("WWW-Authenticate", `Bearer realm="appliance"`)
	return &Problem{Status: http.StatusUnauthorized, Detail: detail}
}

// checkToken is the one place where a client's secret is tried, so every wrong one is counted.
func (s *Server) checkToken(c echo.Context, secret string) (Caller, error) {
	from, limits := clientOf(c.Request()), s.config.Limits
	if wait := s.failures.wait(from); wait > 0 {
		return Caller{}, problem(http.StatusTooManyRequests,
			"too many wrong tokens came from this address; try again in %d s", retryAfter(c, wait))
	}
	caller, err := s.config.Tokens.find(digestOf(secret))
	if caller.Role != "" {
		return caller, nil
	}
	if err != nil {
		note(c, "tokens", err)
	}
	s.failures.add(from, limits.FailedSignIns)
	s.metrics.failedSignIns.Inc()
	return Caller{}, unauthorized(c, "the token is wrong or was revoked; ask the server's operator for one")
}
