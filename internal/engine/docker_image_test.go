//go:build linux

package engine

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/docker/docker/client"

	"github.com/gpu-acceptance/appliance/images"
)

func TestAnEngineThatStopsAnsweringIsAskedOnce(t *testing.T) {
	var asked atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		asked.Add(1)
		panic(http.ErrAbortHandler)
	}))
	defer server.Close()
	api, err := client.NewClientWithOpts(client.WithHost("tcp://" + server.Listener.Addr().String()))
	if err != nil {
		t.Fatal(err)
	}
	docker, store := &Docker{client: api}, images.Store{Dir: t.TempDir()}
	for _, name := range []string{"a", "b", "c"} {
		if _, err := store.Pack(t.Context(), name, images.PackSpec{Programs: []string{"ls"}}); err != nil {
			t.Fatal(err)
		}
		if _, err := docker.Prepare(t.Context(), store, name, images.Options{Log: func(string) {}}); !errors.Is(err, errSilent) {
			t.Error(name, err)
		}
	}
	if asked.Load() != 1 {
		t.Errorf("it was asked %d times", asked.Load())
	}
}
