package api

import (
	"errors"
	"net/http"
	"net/url"

	"github.com/labstack/echo/v4"

	"github.com/gpu-acceptance/appliance/api/store"
)

func (s *Server) bundleRoutes() []Route {
	get := func(path string, handler echo.HandlerFunc) Route {
		return Route{Method: http.MethodGet, Path: path, Role: RoleRead, Handler: func(c echo.Context) error {
			return storeProblem(handler(c))
		}}
	}
	return []Route{
		{Method: http.MethodPost, Path: "/v1/bundles", Role: RoleSubmit, Upload: true, Handler: s.postBundle},
		get("/v1/bundles", s.listBundles),
		get("/v1/bundles/:id", s.getBundle),
		get("/v1/bundles/:id/audit", s.getAudit),
		get("/v1/bundles/:id/report", s.getReport),
		get("/v1/bundles/:id/files", s.listFiles),
		get("/v1/bundles/:id/files/*", s.getFile),
		get("/v1/bundles/:id/download", s.download),
		get("/v1/diff", s.getDiff),
		get("/v1/serials/:serial", s.getHistory),
	}
}

// storeProblem turns the store's errors into problems, and leaves any other as it is.
func storeProblem(err error) error {
	if refusal, ok := errors.AsType[*store.Refusal](err); ok {
		p := problem(http.StatusUnprocessableEntity, "%s", refusal.Detail)
		p.Extra = map[string]any{"reason": refusal.Reason}
		if refusal.Audit != nil {
			p.Extra["audit"] = refusal.Audit
		}
		return p
	}
	if p, ok := errors.AsType[*Problem](err); ok {
		return p
	}
	switch {
	case errors.Is(err, store.ErrNotFound):
		return problem(http.StatusNotFound, "%v", err)
	case errors.Is(err, store.ErrQuery):
		return problem(http.StatusBadRequest, "%v", err)
	case errors.Is(err, store.ErrUpload):
		return problem(http.StatusBadRequest, "%v; send it again", err)
	case errors.Is(err, store.ErrFull):
		// The client gets the problem. Only the log gets err, which names the server's paths.
		full := problem(http.StatusInsufficientStorage,
			"%v; free some space in its store and its temporary folder, then try again", store.ErrFull)
		return errors.Join(full, err)
	}
	return err
}

// bundleQuery does not use Echo's parameters, which leave out a filter that they cannot decode.
func bundleQuery(c echo.Context) (store.Query, error) {
	values, err := url.ParseQuery(c.QueryString())
	if err != nil {
		return store.Query{},
			problem(http.StatusBadRequest, "the query cannot be read: %v; percent-encode its values", err)
	}
	return store.ParseQuery(values)
}

func (s *Server) listBundles(c echo.Context) error {
	query, err := bundleQuery(c)
	if err != nil {
		return err
	}
	page, err := s.config.Store.List(query)
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, page)
}

func (s *Server) getHistory(c echo.Context) error {
	query, err := bundleQuery(c)
	if err != nil {
		return err
	}
	if query.Serial != "" {
		return problem(http.StatusBadRequest, "the path names the serial; leave it out of the query")
	}
	query.Serial = pathAfter(c, "/v1/serials/")
	history, err := s.config.Store.History(query)
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, history)
}

func (s *Server) getBundle(c echo.Context) error {
	entry, err := s.config.Store.Get(c.Param("id"))
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, entry)
}

func (s *Server) getAudit(c echo.Context) error {
	result, err := s.config.Store.Audit(c.Request().Context(), c.Param("id"))
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, result.Assessment)
}

func (s *Server) getDiff(c echo.Context) error {
	a, b := c.QueryParam("a"), c.QueryParam("b")
	if a == "" || b == "" {
		return problem(http.StatusBadRequest, "name two bundles: /v1/diff?a=ID&b=ID")
	}
	changes, err := s.config.Store.Diff(c.Request().Context(), a, b)
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, changes.Value())
}
