package decide

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestWhenSlurmdIsRestartedForAnotherController(t *testing.T) {
	former := []netip.Addr{netip.MustParseAddr("10.0.0.1")}
	heir := []netip.Addr{netip.MustParseAddr("10.0.0.2")}
	failing := silentLook(Working)
	failing.Slurmd = Slurmd{}
	stopped := failing
	stopped.Slurmd.Stopped = true
	signing := silentLook(Unconfirmed)
	signing.Sessions = []string{"salloc"}

	for name, c := range map[string]struct {
		look                  Look
		inJuju, inCache, want []netip.Addr
	}{
		"it cannot start, and Juju has another":     {failing, heir, former, heir},
		"it cannot start, and was sent another":     {failing, nil, heir, heir},
		"it cannot start, and nothing has moved":    {failing, former, former, nil},
		"it cannot start, and a backup has come":    {failing, append(heir, former...), former, heir},
		"an operator has stopped it":                {stopped, heir, heir, nil},
		"it runs idle, and has not been told":       {silentLook(Unconfirmed), heir, former, heir},
		"it runs idle, and has been told":           {silentLook(Unconfirmed), heir, heir, nil},
		"it runs a job, so it will be told":         {silentLook(Working), heir, former, nil},
		"it signs for a session, and may not start": {signing, heir, former, nil},
		"Slurm answers":                             {Look{}, heir, former, nil},
	} {
		known := ControllerAddresses{Former: former[0], InJuju: c.inJuju, InCache: c.inCache}
		assert.ElementsMatch(t, c.want, c.look.Successors(known), name)
	}
}
