package packed

import (
	"testing"

	"golang.org/x/tools/go/analysis/analysistest"
)

// The fixture marks each line that must be refused. A report on any other line fails the test too.
func TestRefusesPackedCodeAndNothingElse(t *testing.T) {
	analysistest.Run(t, analysistest.TestData(), analyzer)
}
