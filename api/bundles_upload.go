package api

import (
	"errors"
	"io"
	"mime/multipart"
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/gpu-acceptance/appliance/api/store"
)

func (s *Server) postBundle(c echo.Context) error {
	entry, created, err := s.receiveBundle(c)
	if err != nil {
		return err
	}
	c.Response().Header().Set("Location", "/v1/bundles/"+entry.ID)
	if created {
		return c.JSON(http.StatusCreated, entry)
	}
	return c.JSON(http.StatusOK, entry)
}

// uploadedFile gives the request's body, or the one file of its form. what names the kind of file.
func uploadedFile(c echo.Context, what string) (io.Reader, error) {
	form, err := c.Request().MultipartReader()
	if errors.Is(err, http.ErrNotMultipart) {
		return c.Request().Body, nil
	} else if err != nil {
		return nil, badForm(err)
	}
	part, err := nextFile(form)
	if err != nil {
		return nil, err
	} else if part == nil {
		return nil, problem(http.StatusBadRequest, "the form has no file; with curl, write -F %s=@FILE", what)
	}
	return &onlyFile{part, form}, nil
}

// receiveBundle stores the uploaded file.
func (s *Server) receiveBundle(c echo.Context) (_ store.Entry, created bool, err error) {
	body, err := uploadedFile(c, "bundle")
	if err != nil {
		return store.Entry{}, false, err
	}
	entry, created, err := s.config.Store.Add(c.Request().Context(), body)
	if err == nil {
		note(c, "bundle", entry.ID)
		note(c, "verdict", entry.Verdict)
	}
	// curl -d sends this type, and corrupts a good bundle by removing its line breaks.
	asForm := c.Request().Header.Get("Content-Type") == echo.MIMEApplicationForm
	if refusal, ok := errors.AsType[*store.Refusal](err); ok && refusal.Reason == store.Damaged && asForm {
		refusal.Detail += "; with curl, send it as --data-binary @FILE, since -d drops bytes"
	}
	return entry, created, storeProblem(err)
}

func badForm(err error) error {
	return problem(http.StatusBadRequest,
		"the form cannot be read: %v; send it again, or send the file as the body", err)
}

// nextFile skips the fields that are not files. It returns nil at the form's end.
func nextFile(form *multipart.Reader) (*multipart.Part, error) {
	for {
		part, err := form.NextPart()
		if err == io.EOF { // a form that is cut short wraps EOF
			return nil, nil
		} else if err != nil {
			return nil, badForm(err)
		}
		if part.FileName() != "" {
			return part, nil
		}
	}
}

// onlyFile fails at its end if another file follows. Otherwise the client would think that both were stored.
type onlyFile struct {
	part *multipart.Part
	form *multipart.Reader
}

func (f *onlyFile) Read(p []byte) (int, error) {
	n, err := f.part.Read(p)
	if !errors.Is(err, io.EOF) {
		return n, err
	}
	if next, err := nextFile(f.form); err != nil {
		return n, err
	} else if next != nil {
		return n, problem(http.StatusBadRequest,
			"the form has more than one file, and none was stored; send one in each request")
	}
	return n, io.EOF
}
