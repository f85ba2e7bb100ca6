package api

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/gpu-acceptance/appliance/bundles/countersign"
	"github.com/gpu-acceptance/appliance/internal/app"
)

func (s *Server) countersignRoutes() []Route {
	const path = "/v1/bundles/:id/countersignatures"
	return []Route{
		{Method: http.MethodPost, Path: path, Role: RoleSubmit, Handler: s.postCountersignature},
		{Method: http.MethodGet, Path: path, Role: RoleRead, Handler: s.listCountersignatures},
		{Method: http.MethodGet, Path: path + "/:signature", Role: RoleRead, Handler: s.downloadCountersignature},
	}
}

func (s *Server) receiveCountersignature(c echo.Context) (_ countersign.Evaluated, created bool, err error) {
	body, err := uploadedFile(c, "countersignature")
	if err != nil {
		return countersign.Evaluated{}, false, err
	}
	added, created, err := s.config.Store.AddCountersignature(c.Param("id"), body)
	if err == nil {
		note(c, "bundle", added.Bundle)
		note(c, "countersignature", added.ID)
	}
	return added, created, storeProblem(err)
}

func (s *Server) postCountersignature(c echo.Context) error {
	added, created, err := s.receiveCountersignature(c)
	if err != nil {
		return err
	}
	c.Response().Header().Set("Location", "/v1/bundles/"+added.Bundle+"/countersignatures/"+added.ID)
	if created {
		return c.JSON(http.StatusCreated, added)
	}
	return c.JSON(http.StatusOK, added)
}

func (s *Server) listCountersignatures(c echo.Context) error {
	all, err := s.config.Store.Countersignatures(c.Param("id"))
	if err != nil {
		return storeProblem(err)
	}
	return c.JSON(http.StatusOK, all)
}

func (s *Server) downloadCountersignature(c echo.Context) error {
	entry, err := s.config.Store.Get(c.Param("id"))
	if err != nil {
		return storeProblem(err)
	}
	data, err := s.config.Store.CountersignatureFile(entry, c.Param("signature"))
	if err != nil {
		return storeProblem(err)
	}
	// Under this name, `audit` finds it beside the downloaded bundle.
	sum := fmt.Sprintf("%x", sha256.Sum256(data))
	name := entry.FileName() + "." + sum[:12] + app.CountersigEnding
	c.Response().Header().Set("Content-Disposition", `attachment; filename="`+name+`"`)
	return serveBytes(c, bytes.NewReader(data), echo.MIMEOctetStream, sum)
}

// countersignForm takes the file from the form on a bundle's page.
func (p pages) countersignForm(c echo.Context) error {
	added, _, err := p.receiveCountersignature(c)
	if err != nil {
		return err
	}
	return c.Redirect(http.StatusSeeOther, "/bundles/"+added.Bundle+"#countersignatures")
}
