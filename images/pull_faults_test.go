//go:build linux

package images

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/gpu-acceptance/appliance/test/tier"
)

// on limits a fault to the first times that a path is asked for.
func on(path string, times int32, do func(w http.ResponseWriter, r *http.Request, answer []byte)) fault {
	var seen atomic.Int32
	return func(w http.ResponseWriter, r *http.Request, answer []byte) bool {
		if !strings.HasSuffix(r.URL.Path, path) || seen.Add(1) > times {
			return false
		}
		do(w, r, answer)
		return true
	}
}

// sendPart promises the whole answer and sends its first 5,000 bytes.
func sendPart(w http.ResponseWriter, r *http.Request, answer []byte) {
	w.Header().Set("Content-Length", strconv.Itoa(len(answer)))
	if r.Header.Get("Range") != "" {
		w.WriteHeader(http.StatusPartialContent)
	}
	_, _ = w.Write(answer[:min(5000, len(answer))])
	w.(http.Flusher).Flush()
}

func corrupt(w http.ResponseWriter, _ *http.Request, answer []byte) {
	_, _ = w.Write(append(bytes.Clone(answer[1:]), 0))
}

func status(code int, retryAfter string) func(http.ResponseWriter, *http.Request, []byte) {
	return func(w http.ResponseWriter, _ *http.Request, _ []byte) {
		w.Header().Set("Retry-After", retryAfter)
		w.WriteHeader(code)
	}
}

func TestCutConnectionsGoOnFromTheirLastByte(t *testing.T) {
	m, image := withImage(t)
	layer := layerOf(t, image, 1)
	m.fail(on(layer, 2*maxTries, sendPart))
	if m.pulls(image); m.asked(layer+" bytes=5000-") != 1 || m.asked(layer+" bytes=60000-") != 1 {
		t.Error(m.requests)
	}
}

func TestARegistryWithoutRangesStartsTheLayerAgain(t *testing.T) {
	m, image := withImage(t)
	cut := on(layerOf(t, image, 1), 1, sendPart)
	m.fail(func(w http.ResponseWriter, r *http.Request, answer []byte) bool {
		r.Header.Del("Range")
		return cut(w, r, answer)
	})
	m.pulls(image)
}

func TestAStalledLayerIsAskedForAgain(t *testing.T) {
	m, image := withImage(t)
	m.fail(on(layerOf(t, image, 0), 1, func(w http.ResponseWriter, r *http.Request, answer []byte) {
		sendPart(w, r, answer)
		<-r.Context().Done()
	}))
	opts := m.options()
	opts.Registry.stallLimit = time.Second
	if must(m.store.Pull(t.Context(), "tool", opts))(t); m.asked("bytes=5000-") == 0 {
		t.Error(m.requests)
	}
}

func TestAnUnfinishedPullSurvivesTheSweep(t *testing.T) {
	m, image := withImage(t)
	layer := layerOf(t, image, 1)
	cut, down := on(layer, 1, sendPart), on(layer, 99, func(http.ResponseWriter, *http.Request, []byte) { panic(http.ErrAbortHandler) })
	m.fail(func(w http.ResponseWriter, r *http.Request, answer []byte) bool {
		return cut(w, r, answer) || down(w, r, answer)
	})
	_, err := m.pull()
	if wantError(t, err, layer, "after 6 tries"); len(must(m.store.List())(t)) > 0 {
		t.Error("half an image has a name")
	}
	pack(t, m.store, "other", "ls")
	m.push(randomImage(t, m.store.Platform()))
	if m.pulls(image); m.asked("/blobs/") != 1 || m.asked(layer+" bytes=5000-") != 1 {
		t.Error(m.requests)
	}
	if left := must(filepath.Glob(m.store.incoming() + "/[^.]*"))(t); len(left) > 0 {
		t.Error(left)
	}
}

func TestCorruptContentIsNeverStored(t *testing.T) {
	m, image := withImage(t)
	layer, digest := layerOf(t, image, 2), must(image.Digest())(t).String()
	m.fail(on(digest, 99, corrupt))
	_, err := m.pull()
	wantError(t, err, digest, "other content")

	m.fail(on(layer, 99, corrupt))
	_, err = m.pull()
	if wantError(t, err, layer, "is corrupt"); m.asked(layer) != 2 || strings.Contains(fmt.Sprint(storeFiles(t, m.store)), layer[7:]) {
		t.Error(m.requests)
	}
	m.fail(on(layer, 1, corrupt))
	m.pulls(image)
}

func TestBusyAnswersAreRetriedAtEveryStage(t *testing.T) {
	for _, code := range []int{429, 500, 502, 503, 504} {
		m, image := withImage(t)
		var seen sync.Map
		m.fail(func(w http.ResponseWriter, r *http.Request, _ []byte) bool {
			_, again := seen.LoadOrStore(r.Method+r.URL.Path, true)
			if !again {
				w.WriteHeader(code)
			}
			return !again
		})
		if m.pulls(image); strings.Count(m.said.String(), fmt.Sprint("it answered ", code)) != 7 {
			t.Errorf("want a second try of the greeting, the tag, the manifest and four blobs:\n%s", m.said.String())
		}
	}
}

func TestRetryAfterIsHeeded(t *testing.T) {
	m, image := withImage(t)
	m.fail(on("/manifests/1", 1, status(429, "3600")))
	_, err := m.pull()
	wantError(t, err, "429", "pause of 1h0m0s")

	m.fail(on(layerOf(t, image, 0), 1, status(429, "1")))
	start := time.Now()
	if m.pulls(image); time.Since(start) < time.Second {
		t.Error("it did not wait")
	}
	dated := http.Header{"Date": {"Mon, 01 Jan 2001 00:00:00 GMT"}, "Retry-After": {"Mon, 01 Jan 2001 00:00:30 GMT"}}
	if got := retryAfter(dated); got != 30*time.Second {
		t.Error(got)
	}
}

func TestRefusalsAreNotRetriedAndABrokenRegistryCostsItsTriesOnce(t *testing.T) {
	m, _ := withImage(t)
	for code, want := range map[int]string{401: "docker login 127.0.0.1:", 404: "check the reference"} {
		m.fail(on("/manifests/1", 99, status(code, "")))
		_, err := m.pull()
		if wantError(t, err, want); m.asked("/manifests/") != 1 {
			t.Error(m.requests)
		}
	}
	m.fail(on("", 99, status(503, "")))
	opts := m.options()
	for _, name := range []string{"tool", "dcgm", "nccl-tests"} {
		_, err := m.store.Obtain(t.Context(), name, opts)
		wantError(t, err, "503", "images pull "+name)
	}
	if m.asked("/v2/") != maxTries {
		t.Error(m.requests)
	}
}

func TestASilentNetworkCostsOneWait(t *testing.T) {
	m := newMirror(t)
	opts := m.options()
	opts.Registry = must(NewRegistry("", ""))(t)
	opts.Registry.Hasty, opts.Registry.contactLimit = true, 50*time.Millisecond
	var dialled atomic.Int32
	// Nothing leaves this process: the dial only hangs, as it does behind a firewall that drops packets.
	opts.Registry.base.Proxy, opts.Registry.base.DialContext = nil, func(context.Context, string, string) (net.Conn, error) {
		dialled.Add(1)
		<-t.Context().Done()
		return nil, errors.New("the test is over")
	}
	opts.Catalogue = nil
	for _, name := range []string{"a", "b", "c"} {
		opts.Catalogue = append(opts.Catalogue, Entry{Name: name, References: []Reference{{Image: name + ".test/tool:1"}}})
		_, err := m.store.Obtain(t.Context(), name, opts)
		wantError(t, err, "a.test cannot be reached", "images pull "+name)
	}
	if dialled.Load() > 1 {
		t.Errorf("%d registries were tried", dialled.Load())
	}
}

func TestAHelperThatHangsIsNotWaitedFor(t *testing.T) {
	m, _ := withImage(t)
	home := os.Getenv("HOME")
	shell(t, home, `mkdir .docker; echo '{"credsStore": "stuck"}' >.docker/config.json
		printf '#!/bin/sh\nwhile [ -e %s ]; do sleep 0.05; done; exit 1' "$PWD" >docker-credential-stuck; chmod +x docker-credential-stuck`)
	t.Setenv("PATH", home+":"+os.Getenv("PATH"))
	t.Setenv("DOCKER_CONFIG", home+"/.docker")
	opts := m.options()
	opts.Registry.stallLimit = 200 * time.Millisecond
	_, err := m.store.Pull(t.Context(), "tool", opts)
	wantError(t, err, "credential helper", "does not answer")
}

func TestAPullOntoAFullDiskSaysSoAndGoesOnLater(t *testing.T) {
	tier.Need(t, tier.Root)
	m, image := withImage(t)
	m.store.Dir = t.TempDir()
	must(0, syscall.Mount("tmpfs", m.store.Dir, "tmpfs", 0, "size=128k"))(t)
	defer func() { must(0, syscall.Unmount(m.store.Dir, syscall.MNT_DETACH))(t) }()
	_, err := m.pull()
	if wantError(t, err, m.store.Dir+" is full"); strings.Contains(m.said.String(), "trying again") {
		t.Error(m.said.String())
	}
	must(0, syscall.Mount("tmpfs", m.store.Dir, "tmpfs", syscall.MS_REMOUNT, "size=1m"))(t)
	m.pulls(image)
}

func TestBearerTokensAndRedirectsToAnotherHost(t *testing.T) {
	m, image := withImage(t)
	var blobs sync.Map
	storage := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			t.Error("the token went to another host")
		}
		blob, _ := blobs.Load(r.URL.Path)
		_, _ = w.Write(blob.([]byte))
	}))
	defer storage.Close()
	m.fail(func(w http.ResponseWriter, r *http.Request, answer []byte) bool {
		switch {
		case r.URL.Path == "/token":
			fmt.Fprint(w, `{"token": "ticket"}`)
		case r.Header.Get("Authorization") != "Bearer ticket":
			w.Header().Set("WWW-Authenticate", `Bearer realm="`+m.server.URL+`/token",service="test"`)
			w.WriteHeader(http.StatusUnauthorized)
		case strings.Contains(r.URL.Path, "/blobs/") && len(answer) > 32<<10:
			blobs.Store(r.URL.Path, answer)
			http.Redirect(w, r, storage.URL+r.URL.Path, http.StatusTemporaryRedirect)
		default:
			return false
		}
		return true
	})
	m.pulls(image)
}

func TestPlainHTTPMustBeAskedFor(t *testing.T) {
	m, _ := withImage(t)
	for mirror, works := range map[string]bool{"mirror.localhost/cache": false, "http://mirror/cache": true} {
		opts := m.options()
		opts.Registry = must(NewRegistry(mirror, ""))(t)
		opts.Registry.base.Proxy, opts.Registry.base.DialContext = nil, func(context.Context, string, string) (net.Conn, error) {
			return net.Dial("tcp", m.server.Listener.Addr().String())
		}
		m.fail(nil)
		if _, err := opts.Resolve(t.Context(), "tool", true); (err == nil) != works || (m.asked("/v2/") > 0) != works {
			t.Errorf("%s: %v", mirror, err)
		}
	}
}
