package store_test

import (
	"bytes"
	"mime/multipart"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpu-acceptance/appliance/api"
	"github.com/gpu-acceptance/appliance/api/apitest"
	"github.com/gpu-acceptance/appliance/api/store"
	"github.com/gpu-acceptance/appliance/bundles/countersign"
	"github.com/gpu-acceptance/appliance/bundles/keys"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/audit"
	"github.com/gpu-acceptance/appliance/test/sim"
)

func decided(key keys.Private, id string, d countersign.Decision, day int, exceptions ...string) []byte {
	return ok(countersign.Sign(countersign.Statement{
		Bundle: id, Role: keys.Customer, Decision: d, Exceptions: exceptions,
		Time: time.Date(2026, 3, day, 0, 0, 0, 0, time.UTC),
	}, key))
}

func (s *site) countersign(id string, file []byte) *apitest.Answer {
	s.t.Helper()
	return s.Do(api.RoleSubmit, http.MethodPost, "/v1/bundles/"+id+"/countersignatures", bytes.NewReader(file))
}

// decides checks that every answer in JSON gives the decision, and leaves the verdict alone.
func (s *site) decides(entry store.Entry, want countersign.Decision) {
	s.t.Helper()
	type answer struct {
		Decision countersign.Decision
		Verdict  record.Verdict
	}
	for _, path := range []string{"", "/audit", "/report", "/countersignatures"} {
		var got answer
		s.get("/v1/bundles/" + entry.ID + path).Is(http.StatusOK).JSON(&got)
		if got.Decision != want || path != "/countersignatures" && got.Verdict != entry.Verdict {
			s.t.Errorf("%q gives %+v, want %q", path, got, want)
		}
	}
	var history store.History
	s.get("/v1/serials/" + entry.Serial).Is(http.StatusOK).JSON(&history)
	if listed, seen := s.list("").Bundles[0], history.Sightings[0].Bundle; listed.Decision != want || seen != listed {
		s.t.Errorf("the list has %+v and the history %+v, want %q", listed, seen, want)
	}
}

func TestTheServerTakesCountersignatures(t *testing.T) {
	s, wang := newSite(t), ok(keys.Generate(""))
	s.trust("wang", keys.Customer, wang)
	entry := s.add(s.bundle(sim.Config{}))
	id, page := entry.ID, "/bundles/"+entry.ID
	rejection := decided(wang, id, countersign.Reject, 1, "<b>no rails</b>")

	other := strings.Repeat("0", 64)
	s.countersign(other, rejection).Is(http.StatusNotFound)
	for _, c := range []struct {
		file   []byte
		reason string
	}{
		{nil, store.Damaged},
		{rejection[:200], store.Damaged},
		{bytes.Repeat([]byte(" "), 1<<20+1), store.Damaged},
		{decided(wang, other, countersign.Accept, 1), store.OtherBundle},
		{decided(ok(keys.Generate("")), id, countersign.Accept, 1), store.Untrusted},
		{decided(s.vendor, id, countersign.Accept, 1), store.Untrusted},
	} {
		s.countersign(id, c.file).Is(http.StatusUnprocessableEntity).Says(`"` + c.reason + `"`)
	}
	s.decides(entry, "")

	var added countersign.Evaluated
	s.countersign(id, rejection).Is(http.StatusCreated).JSON(&added)
	s.countersign(id, bytes.ReplaceAll(rejection, []byte("\n"), []byte("\r\n"))).Is(http.StatusOK)
	s.close()
	s.open()
	s.decides(entry, countersign.Reject)
	files := "/v1" + page + "/countersignatures/"
	s.get(files + added.ID).Is(http.StatusOK).Says(string(rejection))
	s.get(files + other).Is(http.StatusNotFound)
	s.get(page).Says("rejected this delivery", "&lt;b&gt;no rails")
	s.get("/bundles").Says("rejected by the customer")
	s.get("/v1"+page+"/report?format=text&lang=zh").Says("已拒收", "no rails")

	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	ok(ok(form.CreateFormFile("countersignature", "yes.countersig")).Write(decided(wang, id, countersign.Accept, 2)))
	must(form.Close())
	s.Do(api.RoleSubmit, http.MethodPost, page+"/countersignatures", &body, "Content-Type", form.FormDataContentType()).
		Is(http.StatusSeeOther)
	s.decides(entry, countersign.Accept)
	s.get(page).Says("accepted this delivery", "REJECT", "a later decision")

	// A damaged file is told of, and sending it again restores it.
	s.write("countersignatures/"+id+"/"+added.ID+".countersig", rejection[:200])
	s.get(page).Says("may be a rejection")
	s.countersign(id, rejection).Is(http.StatusCreated)

	s.set(func(o *audit.Options) { o.Trusted = slices.Clone(o.Trusted[:1]) })
	s.sync()
	s.decides(entry, "")
	s.get(page).Says("no rails", "its key is not trusted")
}
