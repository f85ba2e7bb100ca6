package api

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"syscall"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/gpu-acceptance/appliance/api/runs"
	"github.com/gpu-acceptance/appliance/internal/text"
)

func (s *Server) runRoutes() []Route {
	return []Route{
		{Method: http.MethodPost, Path: "/v1/runs", Role: RoleRun, Handler: s.withQueue(s.postRun)},
		{Method: http.MethodGet, Path: "/v1/runs", Role: RoleRead, Handler: s.withQueue(s.listRuns)},
		{Method: http.MethodGet, Path: "/v1/runs/:id", Role: RoleRead, Handler: s.withQueue(s.getRun)},
		{Method: http.MethodGet, Path: "/v1/runs/:id/events", Role: RoleRead, Handler: s.withQueue(s.streamRun)},
		{Method: http.MethodPost, Path: "/v1/runs/:id/cancel", Role: RoleRun, Handler: s.withQueue(s.postCancel)},
	}
}

// withQueue turns the queue's errors into problems.
func (s *Server) withQueue(handler echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		if s.config.Runs == nil {
			return problem(http.StatusNotImplemented, "this server was made without a queue of runs")
		}
		return runProblem(c, handler(c))
	}
}

// runProblem returns any other error, and nil, as it is.
func runProblem(c echo.Context, err error) error {
	status := 0
	switch {
	case errors.Is(err, runs.ErrOff):
		status = http.StatusForbidden
	case errors.Is(err, runs.ErrNotFound):
		status = http.StatusNotFound
	case errors.Is(err, runs.ErrEnded):
		status = http.StatusConflict
	case errors.Is(err, runs.ErrSuite), errors.Is(err, runs.ErrBundle), errors.Is(err, runs.ErrCluster),
		errors.Is(err, runs.ErrNode), errors.Is(err, runs.ErrRejected):
		status = http.StatusUnprocessableEntity
	case errors.Is(err, runs.ErrFull), errors.Is(err, runs.ErrStopping), errors.Is(err, runs.ErrBusy):
		status = http.StatusServiceUnavailable
		retryAfter(c, time.Minute)
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		return problem(http.StatusInsufficientStorage,
			"the server's disk is full, so nothing was changed: its operator must free some space")
	default:
		return err
	}
	return problem(status, "%v", err)
}

// readRunRequest refuses unknown keys, so that no client thinks that a flag or a path in its request was used.
func readRunRequest(body io.Reader) (request runs.Request, err error) {
	data, err := io.ReadAll(body)
	if err != nil {
		return request, err
	}
	var members map[string]string
	if json.Unmarshal([]byte(text.Decode(data)), &members) != nil || members == nil {
		return request, problem(http.StatusBadRequest,
			`the body must be a JSON object of strings: {"suite": NAME}, {"replay": BUNDLE_ID}, both, `+
				`or {} for the default suite`)
	}
	fields := map[string]*string{"suite": &request.Suite, "replay": &request.Replay, "node": &request.Node}
	for name, value := range members {
		field := fields[strings.ToLower(name)]
		if field == nil {
			return request, problem(http.StatusBadRequest,
				`a run takes only "suite", "replay" and "node", not %.80q: the server's operator chooses all else`,
				name)
		}
		if *field != "" {
			return request, problem(http.StatusBadRequest, "give %q only once", strings.ToLower(name))
		}
		// An empty value, as from a script's unset variable, must not start the default suite.
		if *field = strings.TrimSpace(value); *field == "" {
			return request, problem(http.StatusBadRequest, "%q is empty: give it a value, or leave it out", name)
		}
	}
	return request, nil
}

func (s *Server) postRun(c echo.Context) error {
	if !s.config.Runs.Allowed() {
		return runs.ErrOff
	}
	if c.QueryString() != "" {
		return problem(http.StatusBadRequest,
			`this route takes no query: name the suite in the body, as {"suite": NAME}`)
	}
	request, err := readRunRequest(c.Request().Body)
	if err != nil {
		return err
	}
	run, err := s.config.Runs.Add(request, callerOf(c).Name)
	if err != nil {
		return err
	}
	note(c, "run", run.ID)
	c.Response().Header().Set("Location", "/v1/runs/"+run.ID)
	return c.JSON(http.StatusAccepted, run)
}

func (s *Server) listRuns(c echo.Context) error {
	return c.JSON(http.StatusOK,
		map[string]any{"allowed": s.config.Runs.Allowed(), "runs": s.showRuns(c, s.config.Runs.List())})
}

func (s *Server) showRun(c echo.Context, run runs.Run) runs.Run {
	return s.config.Runs.Show(run, callerOf(c).Can(RoleRun))
}

func (s *Server) showRuns(c echo.Context, list []runs.Run) []runs.Run {
	for i, run := range list {
		list[i] = s.showRun(c, run)
	}
	return list
}

func (s *Server) getRun(c echo.Context) error {
	run, err := s.config.Runs.Get(c.Param("id"))
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, s.showRun(c, run))
}

func (s *Server) postCancel(c echo.Context) error {
	run, err := s.config.Runs.Cancel(c.Param("id"), callerOf(c).Name)
	if err != nil {
		return err
	}
	return c.JSON(http.StatusAccepted, run)
}
