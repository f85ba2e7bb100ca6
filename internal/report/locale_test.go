package report

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
)

var verb = regexp.MustCompile(`%(?:%|([-+# 0-9.]*)(?:\[(\d+)\])?([a-zA-Z]))`)

// verbs gives the verb that a format applies to each argument.
func verbs(format string) map[int]string {
	all, n := map[int]string{}, 0
	for _, match := range verb.FindAllStringSubmatch(format, -1) {
		if match[0] == "%%" {
			continue
		}
		n++
		if match[2] != "" {
			n = must(strconv.Atoi(match[2]))
		}
		all[n] = match[1] + match[3]
	}
	return all
}

func parseTree(root string) []*ast.File {
	var files []*ast.File
	must(0, filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go") {
			files = append(files, must(parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)))
		}
		return err
	}))
	return files
}

func nameOf(expr ast.Expr) string {
	switch expr := expr.(type) {
	case *ast.Ident:
		return expr.Name
	case *ast.SelectorExpr:
		return expr.Sel.Name
	}
	return ""
}

// literal gives a string literal, or a sum of them, or "".
func literal(expr ast.Expr) string {
	if sum, ok := expr.(*ast.BinaryExpr); ok && literal(sum.X) != "" && literal(sum.Y) != "" {
		return literal(sum.X) + literal(sum.Y)
	} else if lit, ok := expr.(*ast.BasicLit); ok && lit.Kind == token.STRING {
		return must(strconv.Unquote(lit.Value))
	}
	return ""
}

// bindings visits every name that is given a value: as a function, a constant, a variable or a field.
func bindings(file *ast.File, visit func(name string, value ast.Expr)) {
	for node := range ast.Preorder(file) {
		switch node := node.(type) {
		case *ast.FuncDecl:
			visit(node.Name.Name, &ast.FuncLit{Type: node.Type})
		case *ast.KeyValueExpr:
			visit(nameOf(node.Key), node.Value)
		case *ast.AssignStmt:
			for i, value := range node.Rhs {
				visit(nameOf(node.Lhs[i]), value)
			}
		case *ast.ValueSpec:
			for i, value := range node.Values {
				visit(node.Names[i].Name, value)
			}
		}
	}
}

// said collects the text that is bound to a name like "fix" or "format", or passed as a parameter of such a name.
func said(files []*ast.File, wanted func(*ast.CallExpr) bool) map[string]bool {
	texts, places := map[string]bool{}, map[string][]int{
		"Say": {0}, "Cannot": {0, 1}, "AddFix": {2, 3}, "Add": {2}, "Fault": {4}, "Setting": {4}, "Breach": {2},
	}
	words := regexp.MustCompile(`^fix([A-Z]|$)|[a-z]Fix$|^Fix|^(?i:format|caption)$`)
	for _, file := range files {
		bindings(file, func(name string, value ast.Expr) {
			if function, ok := value.(*ast.FuncLit); ok {
				i := 0
				for _, field := range function.Type.Params.List {
					for _, parameter := range field.Names {
						i++
						if words.MatchString(parameter.Name) && name != "known" {
							places[name] = append(places[name], i-1)
						}
					}
				}
			} else if words.MatchString(name) {
				texts[literal(value)] = true
			}
		})
	}
	for _, file := range files {
		for node := range ast.Preorder(file) {
			if call, ok := node.(*ast.CallExpr); ok && wanted(call) {
				for _, i := range places[nameOf(call.Fun)] {
					if i < len(call.Args) {
						texts[literal(call.Args[i])] = true
					}
				}
			}
		}
	}
	maps.DeleteFunc(texts, func(text string, _ bool) bool {
		code := regexp.MustCompile(`^[a-z]+(-[a-z]+)+$`).MatchString(text)
		return code || !regexp.MustCompile(`[a-zA-Z]{2}`).MatchString(verb.ReplaceAllString(text, ""))
	})
	return texts
}

func TestAllThatIsSaidHasATranslation(t *testing.T) {
	chinese := must(localeOf(Chinese)).catalogue
	every := func(*ast.CallExpr) bool { return true }
	failures := func(call *ast.CallExpr) bool {
		name := nameOf(call.Fun)
		return name == "Say" || name == "AddWrong" || name == "Breach" || len(call.Args) > 0 && nameOf(call.Args[0]) == "Fail"
	}
	// These are what the audit says in a report: breaches, and what keeps a bundle from passing.
	remarks := func(call *ast.CallExpr) bool {
		return slices.Contains([]string{"breach", "Breach", "outOfTime", "saying", "shortfall", "lacks", "Say"}, nameOf(call.Fun))
	}
	own := func(call *ast.CallExpr) bool {
		return slices.Contains([]string{"say", "twice", "Say", "NewFinding"}, nameOf(call.Fun))
	}
	for root, wanted := range map[string]func(*ast.CallExpr) bool{".": own, "../grade": every, "../rule": every,
		"../collect": every, "../accel": every, "../diagnose": every, "../plan": every, "../delivery": every,
		"../schedule": every, "../audit": remarks, "../../bench": failures} {
		texts := said(parseTree(root), wanted)
		if len(texts) == 0 {
			t.Errorf("no text was found in %s", root)
		}
		for _, english := range slices.Sorted(maps.Keys(texts)) {
			if chinese[english] == "" {
				t.Errorf("zh/ has no translation, for %s, of %q", root, english)
			}
		}
	}
	for english, translated := range chinese {
		if !maps.Equal(verbs(english), verbs(translated)) || strings.Count(verb.ReplaceAllString(translated, ""),
			"%") > strings.Count(verb.ReplaceAllString(english, ""), "%") {
			t.Errorf("%q does not have the verbs of %q", translated, english)
		}
	}
}

func TestPhrasesAreTranslated(t *testing.T) {
	l := must(localeOf(Chinese))
	var reading bench.Reading
	reading.Add(record.Fail, nil, "the GPU did no work in %.0f s", 30.2)
	finding := reading.Problems[0].Finding("output", record.Origin{})
	nested := record.Say("new wording: %s", finding.Phrase)
	for got, want := range map[string]string{
		l.tell(finding.Message, finding.Phrase):            "该 GPU 在 30 秒内未做任何运算",
		l.tell("server: "+finding.Message, finding.Phrase): "server: 该 GPU 在 30 秒内未做任何运算",
		l.tell(nested.String(), nested):                    "new wording: 该 GPU 在 30 秒内未做任何运算",
		l.tell("reworded at 100%", finding.Phrase):         "reworded at 100%",
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
