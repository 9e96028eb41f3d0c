package slurmd

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestRole(t *testing.T) {
	own := ownership{setUp: true, servedNode: "n1", ownNode: "n1"}
	for name, c := range map[string]struct {
		facts roleFacts
		want  role
	}{
		"related":                            {roleFacts{related: true}, serving},
		"not related":                        {roleFacts{}, unrelated},
		"an unread relation is not none":     {roleFacts{relationErr: assert.AnError}, relationUnknown},
		"removed":                            {roleFacts{removed: true, slurmd: own}, leaving},
		"removal beats a relation":           {roleFacts{removed: true, slurmd: own, related: true}, leaving},
		"removed, with no record of a node":  {roleFacts{removed: true, slurmd: ownership{setUp: true, ownNode: "n1"}}, leaving},
		"removed before slurmd was set up":   {roleFacts{removed: true, slurmd: ownership{ownNode: "n1"}}, leavingWithoutNode},
		"removed beside an earlier node":     {roleFacts{removed: true, slurmd: ownership{setUp: true, servedNode: "n0", ownNode: "n1"}}, leavingWithoutNode},
		"removed beside the socket's holder": {roleFacts{removed: true, slurmd: ownership{setUp: true, claimedByAnother: true}}, leavingWithoutNode},
	} {
		assert.Equal(t, c.want, decideRole(c.facts), name)
	}
}
