package api_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/gpu-acceptance/appliance/api"
)

// rawClient is a connection that a test writes HTTP to by hand.
type rawClient struct {
	net.Conn
	t      *testing.T
	reader *bufio.Reader
}

func (f frameRig) dial(format string, args ...any) rawClient {
	conn, err := net.Dial("tcp", strings.TrimPrefix(f.URL, "http://"))
	noError(f.t, err)
	f.t.Cleanup(func() { conn.Close() })
	noError(f.t, conn.SetDeadline(time.Now().Add(time.Minute)))
	fmt.Fprintf(conn, format, args...)
	return rawClient{conn, f.t, bufio.NewReader(conn)}
}

// announce sends an upload's headers. The status 100 then says that the handler is reading.
func (f frameRig) announce(as api.Role, size int) rawClient {
	return f.dial("POST /t/upload HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\nExpect: 100-continue\r\nContent-Length: %d\r\n\r\n", f.Token(as), size)
}

func (c rawClient) gets(status int) rawClient {
	c.t.Helper()
	response, err := http.ReadResponse(c.reader, nil)
	noError(c.t, err)
	defer response.Body.Close()
	if body, _ := io.ReadAll(response.Body); response.StatusCode != status {
		c.t.Fatalf("status %d, want %d: %s", response.StatusCode, status, body)
	}
	return c
}

func (c rawClient) isClosed() {
	c.t.Helper()
	_, err := io.ReadAll(c.reader)
	noError(c.t, err)
}

func TestBodiesAreBounded(t *testing.T) {
	f := newFrame(t, api.Config{Limits: api.Limits{UploadBytes: 1000, BodyBytes: 10}})
	for path, limit := range map[string]int{"/t/upload": 1000, "/t/small": 10} {
		for size, want := range map[int]int{limit: http.StatusOK, limit + 1: http.StatusRequestEntityTooLarge} {
			body := strings.Repeat("x", size)
			f.Do(api.RoleSubmit, http.MethodPost, path, strings.NewReader(body)).Is(want).Says(fmt.Sprint(limit))
			// With no length stated.
			f.Do(api.RoleSubmit, http.MethodPost, path, io.MultiReader(strings.NewReader(body))).Is(want).Says(fmt.Sprint(limit))
		}
	}
	// A refusal does not wait for the body.
	f.announce(api.RoleSubmit, 1001).gets(http.StatusRequestEntityTooLarge).isClosed()
	f.dial("POST /t/upload HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n").gets(http.StatusUnauthorized).isClosed()
}

// lateBody notes what had been sent when it was first read.
type lateBody struct {
	answer *httptest.ResponseRecorder
	sent   string
}

func (b *lateBody) Read([]byte) (int, error) {
	if b.answer.Flushed {
		b.sent = b.answer.Body.String()
	}
	return 0, io.EOF
}

func TestRefusalOverHTTP2LetsTheClientEndItsStream(t *testing.T) {
	f := newFrame(t, api.Config{Limits: api.Limits{UploadBytes: 1000}})
	for token, status := range map[string]int{f.Token(api.RoleSubmit): http.StatusRequestEntityTooLarge, "wrong": http.StatusUnauthorized} {
		body := &lateBody{answer: httptest.NewRecorder()}
		request := httptest.NewRequest(http.MethodPost, f.URL+"/t/upload", body)
		request.ProtoMajor, request.ContentLength = 2, 1001
		request.Header.Set("Authorization", "Bearer "+token)
		if f.API.ServeHTTP(body.answer, request); !strings.Contains(body.sent, fmt.Sprintf(`"status":%d`, status)) {
			t.Errorf("of the answer %s, %q was sent before the rest of the body was awaited", body.answer.Body, body.sent)
		}
	}
}

func TestUploadsAreBoundedAndShared(t *testing.T) {
	f := newFrame(t, api.Config{Limits: api.Limits{Uploads: 2}})
	_, _, err := f.Tokens.Add("acme", api.RoleSubmit)
	noError(t, err)
	first := f.announce(api.RoleSubmit, 1).gets(http.StatusContinue)
	f.announce(api.RoleSubmit, 1).gets(http.StatusServiceUnavailable)
	f.announce("acme", 1).gets(http.StatusContinue)
	f.announce(api.RoleRun, 1).gets(http.StatusServiceUnavailable)
	f.Get(api.RoleRead, "/metrics").Is(http.StatusOK).Says("appliance_uploads_in_flight 2\n")
	fmt.Fprint(first, "x")
	first.gets(http.StatusOK)
	f.announce(api.RoleSubmit, 1).gets(http.StatusContinue)
}

func TestSlowClientsAreCutOffAndHonestOnesAreNot(t *testing.T) {
	const stall = 2 * time.Second
	f := newFrame(t, api.Config{Limits: api.Limits{Stall: stall, MinRate: 1000}})
	gaveUp := make(chan error, 1)
	f.get("/t/endless", func(c echo.Context) (err error) {
		for chunk := make([]byte, 1<<20); err == nil; {
			_, err = c.Response().Write(chunk)
		}
		gaveUp <- err
		return err
	})
	f.get("/t/quiet", func(c echo.Context) error {
		fmt.Fprint(c.Response(), "first ")
		c.Response().Flush()
		time.Sleep(2 * stall)
		fmt.Fprint(c.Response(), "second")
		return c.Request().Context().Err()
	})
	headers := f.dial("GET /healthz HTTP/1.1\r\n")
	f.dial("GET /t/endless HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\n\r\n", f.Token(api.RoleRead))
	const pieces = 40
	stalled, dripping, honest := f.announce(api.RoleSubmit, 9), f.announce(api.RoleSubmit, pieces), f.announce(api.RoleSubmit, pieces*1000)
	go func() {
		for range pieces {
			fmt.Fprint(dripping, "x")
			fmt.Fprint(honest, strings.Repeat("x", 1000))
			time.Sleep(2 * stall / pieces)
		}
	}()
	f.Get(api.RoleRead, "/t/quiet").Is(http.StatusOK).Says("first second")
	honest.gets(http.StatusContinue).gets(http.StatusOK)
	stalled.gets(http.StatusContinue).gets(http.StatusRequestTimeout).isClosed()
	dripping.gets(http.StatusContinue).gets(http.StatusRequestTimeout)
	headers.isClosed()
	errorSays(t, <-gaveUp, "timeout")
}

func TestStoppingLetsAnUploadFinish(t *testing.T) {
	f := newFrame(t, api.Config{})
	upload := f.announce(api.RoleSubmit, 1).gets(http.StatusContinue)
	go f.Stop()
	for {
		conn, err := net.Dial("tcp", upload.RemoteAddr().String())
		if err != nil {
			break
		}
		conn.Close()
		time.Sleep(10 * time.Millisecond)
	}
	fmt.Fprint(upload, "x")
	upload.gets(http.StatusOK).isClosed()

	f = newFrame(t, api.Config{Limits: api.Limits{Drain: time.Millisecond, Stall: time.Hour}})
	upload = f.announce(api.RoleSubmit, 1).gets(http.StatusContinue)
	f.Stop()
	if upload.isClosed(); !strings.Contains(f.Log(), "cut off") {
		t.Errorf("the log is:\n%s", f.Log())
	}
}
