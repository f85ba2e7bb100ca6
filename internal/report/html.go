package report

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"html/template"
	"io"
	"slices"

	"github.com/gpu-acceptance/appliance/internal/text"
)

var (
	//go:embed page.html
	layout string
	//go:embed certificate.html
	certificateLayout string
	//go:embed page.css
	style string
)

// Style is the HTML report's style sheet, for pages that are to look like it.
func Style() string { return style }

// StyleHash is the hash of the HTML report's one style block, as a policy's style-src takes it between single quotes.
func StyleHash() string {
	sum := sha256.Sum256([]byte(style))
	return "sha256-" + base64.StdEncoding.EncodeToString(sum[:])
}

// ContentSecurityPolicy allows the HTML report all that it needs, which is its style block. The page carries it too.
func ContentSecurityPolicy() string {
	return "default-src 'none'; style-src '" + StyleHash() + "'; base-uri 'none'; form-action 'none'"
}

func (l locale) writeHTML(w io.Writer, r *Report) (err error) {
	p := l.page(r)
	if p.Certificate, err = certificateOf(l, r); err != nil {
		return err
	} else if p.Certificate != nil {
		// There is one place to sign.
		p.Sections = slices.DeleteFunc(p.Sections, func(s section) bool { return s.ID == signOff })
	}
	parsed, err := template.New("page").Funcs(template.FuncMap{
		"safe": text.Safe, "policy": ContentSecurityPolicy, "style": func() template.CSS { return template.CSS(style) },
	}).Parse(layout + certificateLayout)
	if err != nil {
		return err
	}
	return parsed.Execute(w, p)
}
