// Package packed is a golangci-lint plugin that keeps each statement to one job. It refuses
//
//   - several assignments in one statement, unless they only swap values, and
//   - a write in the head of an if or a switch, where a declaration with := is fine.
package packed

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"github.com/golangci/plugin-module-register/register"
	"golang.org/x/tools/go/analysis"
)

var analyzer = &analysis.Analyzer{
	Name: "packed",
	Doc:  "refuses several assignments in a statement, and writes in the head of an if or a switch",
	Run:  run,
}

type plugin struct{}

func (plugin) BuildAnalyzers() ([]*analysis.Analyzer, error) {
	return []*analysis.Analyzer{analyzer}, nil
}

func (plugin) GetLoadMode() string { return register.LoadModeSyntax }

func init() {
	register.Plugin(analyzer.Name, func(any) (register.LinterPlugin, error) { return plugin{}, nil })
}

func run(pass *analysis.Pass) (any, error) {
	for _, file := range pass.Files {
		for node := range ast.Preorder(file) {
			check(pass, node)
		}
	}
	return nil, nil
}

func check(pass *analysis.Pass, node ast.Node) {
	const several = "several assignments in one statement: give each its own line"
	switch node := node.(type) {
	case *ast.AssignStmt:
		if len(node.Rhs) > 1 && !isSwap(node) {
			pass.Reportf(node.Pos(), several)
		}
	case *ast.ValueSpec:
		if len(node.Values) > 1 {
			pass.Reportf(node.Pos(), several)
		}
	case *ast.IfStmt:
		checkHead(pass, "an if", node.Init)
	case *ast.SwitchStmt:
		checkHead(pass, "a switch", node.Init)
	case *ast.TypeSwitchStmt:
		checkHead(pass, "a switch", node.Init)
	}
}

func checkHead(pass *analysis.Pass, of string, head ast.Stmt) {
	if isWrite(head) {
		pass.Reportf(head.Pos(), "a write in the head of %s: move it to the line before", of)
	}
}

func isWrite(statement ast.Stmt) bool {
	switch statement := statement.(type) {
	case *ast.AssignStmt:
		return statement.Tok != token.DEFINE
	case *ast.IncDecStmt, *ast.SendStmt:
		return true
	default:
		return false
	}
}

// isSwap reports whether both sides of an assignment list the same operands.
func isSwap(assignment *ast.AssignStmt) bool {
	return assignment.Tok == token.ASSIGN && slices.Equal(sorted(assignment.Lhs), sorted(assignment.Rhs))
}

func sorted(operands []ast.Expr) []string {
	var texts []string
	for _, operand := range operands {
		texts = append(texts, types.ExprString(operand))
	}
	slices.Sort(texts)
	return texts
}
