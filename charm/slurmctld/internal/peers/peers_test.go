package peers

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
)

func TestServersDoNotFollowControl(t *testing.T) {
	for name, announced := range map[string]Announcement{
		"before a takeover": {Address: "2001:db8::1", LoginAddress: "192.0.2.1", Standbys: []conffile.Host{{Address: "2001:db8::2"}}},
		"after it":          {Address: "2001:db8::2", Standbys: []conffile.Host{{Address: "2001:db8::1", LoginAddress: "192.0.2.1"}}},
	} {
		forCompute, forLogin := announced.Servers()

		assert.Equal(t, []string{"[2001:db8::1]:6817", "[2001:db8::2]:6817"}, forCompute, name)
		assert.Equal(t, []string{"192.0.2.1:6817", "[2001:db8::2]:6817"}, forLogin, name)
	}
}
