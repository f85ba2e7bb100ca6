package api

import (
	"cmp"
	"crypto/rand"
	"net/http"
	"slices"

	"github.com/labstack/echo/v4"

	"github.com/gpu-acceptance/appliance/api/store"
	"github.com/gpu-acceptance/appliance/api/web"
	"github.com/gpu-acceptance/appliance/internal/audit"
	"github.com/gpu-acceptance/appliance/internal/report"
)

// uploadView is the upload form. Above it is the result of the last upload, if there was one.
type uploadView struct {
	Stored  *store.Entry
	Created bool
	Problem string
	// Audit is that of a bundle which was refused.
	Audit *audit.Assessment
	Limit int64
}

func (p pages) showUpload(c echo.Context, status int, title string, view uploadView) error {
	view.Limit = p.config.Limits.UploadBytes
	return p.show(c, status, web.Page{Template: "upload", Title: title, Section: "/upload", Data: view})
}

func (p pages) uploadForm(c echo.Context) error {
	return p.showUpload(c, http.StatusOK, "Upload a bundle", uploadView{})
}

// postUpload shows a caller without the read role only what POST /v1/bundles would show.
func (p pages) postUpload(c echo.Context) error {
	entry, created, err := p.receiveBundle(c)
	if err != nil {
		return err
	}
	if callerOf(c).Can(RoleRead) {
		return c.Redirect(http.StatusSeeOther, "/bundles/"+entry.ID)
	}
	return p.showUpload(c, http.StatusOK, "The bundle was stored", uploadView{Stored: &entry, Created: created})
}

func (p pages) refuseUpload(c echo.Context, trouble *Problem) error {
	if !callerOf(c).Can(RoleSubmit) {
		return p.showProblem(c, trouble)
	}
	result, _ := trouble.Extra["audit"].(*audit.Assessment)
	return p.showUpload(c, trouble.Status, "The bundle was not stored",
		uploadView{Problem: redact(trouble.Detail), Audit: result})
}

func pageQuery(c echo.Context) (store.Query, error) {
	query, err := bundleQuery(c)
	query.Limit = cmp.Or(query.Limit, pageSize)
	return query, err
}

func (p pages) bundleList(c echo.Context) error {
	query, err := pageQuery(c)
	if err != nil {
		return err
	}
	page, err := p.config.Store.List(query)
	if err != nil {
		return err
	}
	data := map[string]any{
		"Page": page, "Paging": pagingOf(c, page.Next), "Form": c.QueryParams(), "Query": query,
		"Searched": query != store.Query{Cursor: query.Cursor, Limit: query.Limit},
	}
	return p.show(c, http.StatusOK, web.Page{Template: "bundles", Title: "Bundles", Section: "/bundles", Data: data})
}

func (p pages) historyPage(c echo.Context) error {
	query, err := pageQuery(c)
	if err != nil {
		return err
	}
	var history store.History
	title := "History of a serial"
	if query.Serial != "" {
		if history, err = p.config.Store.History(query); err != nil {
			return err
		}
		title = "History of " + history.Serial
	}
	data := map[string]any{
		"History": history, "Paging": pagingOf(c, history.Next),
	}
	return p.show(c, http.StatusOK, web.Page{Template: "history", Title: title, Section: "/bundles", Data: data})
}

func hostOf(entry store.Entry) string { return cmp.Or(entry.Host, "an unnamed host") }

func (p pages) bundlePage(c echo.Context) error {
	result, err := p.config.Store.Audit(c.Request().Context(), c.Param("id"))
	if err != nil {
		return err
	}
	// The audit may have changed the entry, as when its signer has just lost trust.
	entry, err := p.config.Store.Get(c.Param("id"))
	if err != nil {
		return err
	}
	data := map[string]any{
		"Entry": entry, "Audit": result.Assessment, "Audited": result,
		"Formats": report.Formats(), "Languages": report.Languages(),
		"Form": rand.Text(), "RunsAllowed": p.config.Runs != nil && p.config.Runs.Allowed(),
	}
	return p.show(c, http.StatusOK, web.Page{
		Template: "bundle", Title: "Bundle of " + hostOf(entry), Section: "/bundles", Data: data,
	})
}

func (p pages) filesPage(c echo.Context) error {
	entry, err := p.config.Store.Get(c.Param("id"))
	if err != nil {
		return err
	}
	bundle, err := p.config.Store.Members(c.Request().Context(), entry.ID)
	if err != nil {
		return err
	}
	bundle.Close()
	return p.show(c, http.StatusOK, web.Page{
		Template: "files", Title: "Raw files of " + hostOf(entry), Section: "/bundles", Data: bundle.Info,
	})
}

// comparePage takes the parameters a and b, or two ticked rows of a list. However they were chosen,
// the earlier run is A, since "better" and "worse" are told from A to B.
func (p pages) comparePage(c echo.Context) error {
	a, b, trouble := c.QueryParam("a"), c.QueryParam("b"), ""
	if picked := c.QueryParams()["pick"]; len(picked) == 2 {
		a, b = picked[1], picked[0]
	} else if len(picked) > 0 {
		a, trouble = picked[len(picked)-1], "a comparison takes exactly two bundles; choose them below"
	}
	first, errA := p.config.Store.Get(a)
	second, errB := p.config.Store.Get(b)
	if errA == nil && errB == nil && second.Before(first) {
		a, b = b, a
	}
	choices, err := p.choices(a, b)
	if err != nil {
		return err
	}
	data := map[string]any{"A": a, "B": b, "Choices": choices, "Problem": trouble, "Diff": nil, "Clusters": nil}
	if a != "" && b != "" {
		changes, err := p.config.Store.Diff(c.Request().Context(), a, b)
		if err != nil {
			return err
		}
		if data["Clusters"] = changes.Clusters; changes.Diff != nil {
			data["Diff"] = *changes.Diff
		}
	}
	return p.show(c, http.StatusOK, web.Page{
		Template: "compare", Title: "Compare two bundles", Section: "/compare", Data: data,
	})
}

// choices are the bundles that were chosen, the others of the same servers, and the latest.
func (p pages) choices(chosen ...string) (entries []store.Entry, err error) {
	queries := []store.Query{{Limit: 200}}
	for _, id := range slices.DeleteFunc(chosen, func(id string) bool { return id == "" }) {
		entry, err := p.config.Store.Get(id)
		if err != nil {
			return nil, err
		}
		entries, queries = append(entries, entry), append(queries, store.Query{Serial: entry.Serial})
	}
	for _, query := range queries {
		page, err := p.config.Store.List(query)
		if err != nil {
			return nil, err
		}
		entries = append(entries, page.Bundles...)
	}
	slices.SortFunc(entries, func(x, y store.Entry) int {
		return cmp.Or(y.Latest().Compare(x.Latest()), cmp.Compare(x.ID, y.ID))
	})
	return slices.CompactFunc(entries, func(x, y store.Entry) bool { return x.ID == y.ID }), nil
}
