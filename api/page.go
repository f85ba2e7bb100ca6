package api

import (
	"net/http"
	"regexp"

	"github.com/labstack/echo/v4"

	"github.com/gpu-acceptance/appliance/api/web"
)

// pages are the handlers of the web page. They call what the /v1 routes call, and answer in HTML.
type pages struct{ *Server }

func (s *Server) pageRoutes() []Route {
	p := pages{s}
	stored := func(handler echo.HandlerFunc) echo.HandlerFunc {
		return func(c echo.Context) error { return storeProblem(handler(c)) }
	}
	routes := []Route{
		{Method: http.MethodGet, Path: "/sign-in", Role: Public, Handler: p.signInForm},
		{Method: http.MethodPost, Path: "/sign-in", Role: Public, Handler: p.postSignIn, OnProblem: p.refuseSignIn},
		{Method: http.MethodPost, Path: "/sign-out", Role: SignedIn, Handler: p.postSignOut},
		{Method: http.MethodGet, Path: "/", Role: SignedIn, Handler: home},
		{Method: http.MethodGet, Path: "/upload", Role: RoleSubmit, Handler: p.uploadForm},
		{
			Method: http.MethodPost, Path: "/upload", Role: RoleSubmit, Upload: true, Handler: p.postUpload,
			OnProblem: p.refuseUpload,
		},
		{Method: http.MethodGet, Path: "/bundles", Role: RoleRead, Handler: stored(p.bundleList)},
		{Method: http.MethodGet, Path: "/bundles/:id", Role: RoleRead, Handler: stored(p.bundlePage)},
		{Method: http.MethodGet, Path: "/bundles/:id/files", Role: RoleRead, Handler: stored(p.filesPage)},
		{Method: http.MethodPost, Path: "/bundles/:id/countersignatures", Role: RoleSubmit, Handler: p.countersignForm},
		{Method: http.MethodGet, Path: "/history", Role: RoleRead, Handler: stored(p.historyPage)},
		{Method: http.MethodGet, Path: "/compare", Role: RoleRead, Handler: stored(p.comparePage)},
		{Method: http.MethodGet, Path: "/runs", Role: RoleRead, Handler: s.withQueue(p.runList)},
		{Method: http.MethodPost, Path: "/runs", Role: RoleRun, Handler: s.withQueue(p.startRun)},
		{Method: http.MethodGet, Path: "/runs/:id", Role: RoleRead, Handler: s.withQueue(p.runPage)},
		{Method: http.MethodPost, Path: "/runs/:id/cancel", Role: RoleRun, Handler: s.withQueue(p.cancelRun)},
	}
	for i := range routes {
		routes[i].Page = true
		if routes[i].OnProblem == nil {
			routes[i].OnProblem = p.showProblem
		}
	}
	return routes
}

func (p pages) show(c echo.Context, status int, page web.Page) error {
	caller := callerOf(c)
	page.User = web.User{
		Name: caller.Name, Role: string(caller.Role), Read: caller.Can(RoleRead), Submit: caller.Can(RoleSubmit),
		Run: caller.Can(RoleRun),
	}
	html, err := p.site.Render(page)
	if err != nil {
		return err
	}
	c.Response().Header().Set("Content-Security-Policy", p.site.Policy)
	return c.HTMLBlob(status, html)
}

// showProblem shows the sign-in form at the address of a page that needs it. After the sign-in, that page opens.
func (p pages) showProblem(c echo.Context, trouble *Problem) error {
	switch r := c.Request(); {
	case trouble.Status != http.StatusUnauthorized:
		return p.show(c, trouble.Status, web.Page{
			Template: "problem", Title: trouble.Title(), Data: redact(trouble.Detail),
		})
	case r.Method == http.MethodGet:
		return p.showSignIn(c, trouble.Status, r.URL.RequestURI(), "")
	}
	return p.showSignIn(c, trouble.Status, "/", "your session has ended, so nothing was done; sign in and try again")
}

func home(c echo.Context) error {
	if callerOf(c).Can(RoleRead) {
		return c.Redirect(http.StatusSeeOther, "/bundles")
	}
	return c.Redirect(http.StatusSeeOther, "/upload")
}

func (p pages) showSignIn(c echo.Context, status int, next, trouble string) error {
	return p.show(c, status, web.Page{
		Template: "sign-in", Title: "Sign in", Data: struct{ Next, Problem string }{ownPath(next), trouble},
	})
}

func (p pages) signInForm(c echo.Context) error { return p.showSignIn(c, http.StatusOK, "/", "") }

func (p pages) refuseSignIn(c echo.Context, trouble *Problem) error {
	return p.showSignIn(c, trouble.Status, c.Request().PostFormValue("next"), trouble.Detail)
}

func (p pages) postSignIn(c echo.Context) error {
	if err := p.signIn(c, c.Request().PostFormValue("token")); err != nil {
		return err
	}
	return c.Redirect(http.StatusSeeOther, ownPath(c.Request().PostFormValue("next")))
}

func (p pages) postSignOut(c echo.Context) error {
	p.signOut(c)
	return c.Redirect(http.StatusSeeOther, "/sign-in")
}

// A browser takes //host and /\host for another site, even with a tab or a line break between the two.
var localPath = regexp.MustCompile(`^/[a-z][!-~]*$`)

// ownPath is where to go after the sign-in, and never leaves this server.
func ownPath(next string) string {
	if localPath.MatchString(next) {
		return next
	}
	return "/"
}

// paging holds the links to the first page of a list and to the next. Each is empty if there is none.
type paging struct{ Newer, Older string }

// pageSize is how many rows a page's list has.
const pageSize = 25

// pagingOf keeps the request's search, and changes only where the list goes on.
func pagingOf(c echo.Context, next string) (links paging) {
	address := *c.Request().URL
	query := address.Query()
	if query.Get("cursor") != "" {
		query.Del("cursor")
		address.RawQuery = query.Encode()
		links.Newer = address.RequestURI()
	}
	if next != "" {
		query.Set("cursor", next)
		address.RawQuery = query.Encode()
		links.Older = address.RequestURI()
	}
	return links
}
