package view

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestNamesStayTextInASpreadsheet(t *testing.T) {
	for _, name := range []string{
		"=1+1", "+1", "-x", "@sum", "＝1", "007", "1e5", "1-2", "3dprint", ".5", "$5", "(1)", "#n/a", "'quoted",
		"mar1", "SEPT2", "march-1", "dec 2026", "oct.4", "okt4", "mai1", "true", "False",
	} {
		assert.Equal(t, "'"+name, textCell(name))
	}
	for _, name := range []string{"", "physics", "user1", "gpu-01", "mark1", "maria2", "march", "e5", "søren", "a=b"} {
		assert.Equal(t, name, textCell(name))
	}
	assert.Equal(t, "'=1", textCell("\t\r =1"))
	assert.Equal(t, "x|y =1+1", textCell("x|y\n=1+1"))
	assert.Equal(t, "a;'=1", textCell("a;=1"))
}
