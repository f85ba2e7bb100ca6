package audit

import (
	"strings"

	"github.com/gpu-acceptance/appliance/bundles/record"
)

// TPM says how far TPM quotes tie the evidence to its machines. No audit can tell a real TPM from a software one.
type TPM struct {
	// Tied counts the Servers that have a good quote at the start and the end of each session.
	Servers int `json:"servers"`
	Tied    int `json:"tied"`
	// Quotes counts the good ones, and Required says that the challenge asks for them.
	Quotes   int  `json:"quotes"`
	Required bool `json:"required"`
	// ID names the TPM that signed one server's quotes. Certificate says that its EK certificate is kept, unchecked.
	ID          string `json:"id,omitempty"`
	Certificate bool   `json:"ek_certificate,omitempty"`
	// Why says why the first quote that is lacking was not taken. Lack is the same, in a form that can be translated.
	Why  string         `json:"why,omitempty"`
	Lack *record.Phrase `json:"-"`
	// Summary is Sentences in English.
	Summary string `json:"summary"`
}

// tpmOfCluster adds up the bundles that count. nodes takes in those that left none.
func tpmOfCluster(servers []*Server, nodes int) *TPM {
	t := &TPM{Servers: nodes}
	for _, server := range servers {
		if own := server.TPM; !server.Earlier {
			t.Tied, t.Quotes, t.Required = t.Tied+own.Tied, t.Quotes+own.Quotes, own.Required
			if t.Lack == nil && own.Lack != nil {
				t.Lack = record.Say("%s: %s", server.Node, own.Lack)
			}
		}
	}
	if t.Quotes == 0 && t.Lack == nil {
		t.Lack = record.Say("no node was tested")
	}
	t.summarize()
	return t
}

// Sentences say what the quotes show, and what they do not.
func (t *TPM) Sentences() (all []*record.Phrase) {
	switch {
	case t.Quotes == 0:
		return append(all, record.Say("No TPM quote ties the evidence to a machine: %s.", t.Lack))
	case t.ID == "":
		all = append(all, record.Say("On %d of %d nodes, a TPM quoted the node's evidence at the start and the end "+
			"of each session.", t.Tied, t.Servers))
	case t.Tied > 0:
		all = append(all, record.Say("TPM %s quoted the evidence at the start and the end of each session.", t.ID))
	default:
		all = append(all, record.Say("TPM %s quoted the evidence only at some points of the run.", t.ID))
	}
	if t.Lack != nil {
		all = append(all, record.Say("A quote is lacking: %s.", t.Lack))
	}
	return append(all, record.Say("A quote alone could come from a software TPM. "+
		"Only a replay shows that the delivered server has the same TPM."))
}

// summarize sets Why and Summary.
func (t *TPM) summarize() {
	if t.Lack != nil {
		t.Why = t.Lack.String()
	}
	var lines []string
	for _, sentence := range t.Sentences() {
		lines = append(lines, sentence.String())
	}
	t.Summary = strings.Join(lines, " ")
}
