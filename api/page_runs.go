package api

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"net/http"
	"slices"

	"github.com/labstack/echo/v4"

	"github.com/gpu-acceptance/appliance/api/runs"
	"github.com/gpu-acceptance/appliance/api/web"
	"github.com/gpu-acceptance/appliance/internal/compare/replay"
)

func (p pages) runList(c echo.Context) error {
	list, next := p.config.Runs.List(), ""
	list = list[1+slices.IndexFunc(list, func(run runs.Run) bool { return run.ID == c.QueryParam("cursor") }):]
	if len(list) > pageSize {
		list, next = list[:pageSize], list[pageSize-1].ID
	}
	return p.show(c, http.StatusOK, web.Page{Template: "runs", Title: "Runs", Section: "/runs", Data: map[string]any{
		"Allowed": p.config.Runs.Allowed(), "Suites": p.config.Runs.Suites(), "Runs": p.showRuns(c, list),
		"Paging": pagingOf(c, next), "Form": rand.Text(),
	}})
}

func (p pages) startRun(c echo.Context) error {
	request := runs.Request{
		Suite: c.Request().PostFormValue("suite"), Replay: c.Request().PostFormValue("replay"),
		Node: c.Request().PostFormValue("node"),
	}
	// A form that did not arrive whole must not start the default suite.
	if request == (runs.Request{}) {
		return problem(http.StatusBadRequest,
			"the form names no suite and no bundle to replay; choose one, and send it again")
	}
	run, err := p.config.Runs.AddOnce(request, callerOf(c).Name, c.Request().PostFormValue("form"))
	if err != nil {
		return err
	}
	note(c, "run", run.ID)
	return c.Redirect(http.StatusSeeOther, "/runs/"+run.ID)
}

func (p pages) cancelRun(c echo.Context) error {
	run, err := p.config.Runs.Cancel(c.Param("id"), callerOf(c).Name)
	// A second click finds the run ended, and its page says how.
	if err != nil && !errors.Is(err, runs.ErrEnded) {
		return err
	}
	return c.Redirect(http.StatusSeeOther, "/runs/"+run.ID)
}

func (p pages) runPage(c echo.Context) error {
	run, err := p.config.Runs.Get(c.Param("id"))
	if err != nil {
		return err
	}
	_, events, _, err := p.config.Runs.Watch(run.ID, 0)
	if err != nil {
		return err
	}
	run, events = p.showRun(c, run), p.config.Runs.ShowEvents(events, callerOf(c).Can(RoleRun))
	var outcome *replay.Outcome
	if run.Comparison != nil {
		if err := json.Unmarshal(run.Comparison, &outcome); err != nil {
			return err
		}
	}
	done := 0
	if step := run.Step; step != nil {
		done = step.Number
		if step.Status == "" {
			done--
		}
	}
	// A run that has no stored bundle has no reasons to show.
	stored, _ := p.config.Store.Get(run.Bundle)
	title := "Run of " + run.Suite
	if run.Replay != "" {
		title = "Replay"
	}
	return p.show(c, http.StatusOK, web.Page{Template: "run", Title: title, Section: "/runs", Data: map[string]any{
		"Run": run, "Events": events, "Done": done, "Outcome": outcome, "Why": stored.Why,
	}})
}
