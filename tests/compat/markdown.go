package compat

import (
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"
)

// code is a fenced block, or inline code.
type code struct {
	text string
	// language is that of a fenced block.
	language string
	// paragraph is the paragraph or table cell that holds inline code.
	paragraph ast.Node
}

func parseMarkdown(source []byte) ast.Node {
	return goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source))
}

// codeIn returns the code under a node, in order.
func codeIn(node ast.Node, source []byte) (found []code) {
	switch node := node.(type) {
	case *ast.FencedCodeBlock:
		return []code{{text: string(node.Lines().Value(source)), language: string(node.Language(source))}}
	case *ast.CodeSpan:
		var words []string
		for line := node.FirstChild(); line != nil; line = line.NextSibling() {
			words = append(words, strings.Fields(string(line.(*ast.Text).Value(source)))...)
		}
		return []code{{text: strings.Join(words, " "), paragraph: node.Parent()}}
	}
	for child := node.FirstChild(); child != nil; child = child.NextSibling() {
		found = append(found, codeIn(child, source)...)
	}
	return found
}

// upgradeSteps returns the inline code of the list items under each "### Upgrade steps".
func upgradeSteps(changelog []byte) (named []string) {
	inSteps := false
	for node := parseMarkdown(changelog).FirstChild(); node != nil; node = node.NextSibling() {
		if heading, ok := node.(*ast.Heading); ok && heading.Level <= 3 {
			inSteps = heading.Level == 3 && string(heading.Lines().Value(changelog)) == "Upgrade steps"
		}
		if inSteps && node.Kind() == ast.KindList {
			for _, span := range codeIn(node, changelog) {
				named = append(named, span.text)
			}
		}
	}
	return named
}
