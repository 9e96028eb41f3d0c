package contract

import (
	"strings"

	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/tests/contract/probe"
)

func (s *suite) secretMetadata() {
	give := s.relationID(giver, "give")
	uri := s.script(giver, tool("secret-add --label dated --expire 2099-01-01T00:00:00Z word=one").matches(`^secret:`))[0]
	s.script(giver, tool("secret-set", uri, "--description", "Dated", "--rotate", "yearly"), tool("secret-grant", uri, "-r", give, "--unit", taker))
	s.script(taker, query("secret-get --peek", uri).prints(`{"word":"one"}`))
	s.script(giver,
		query("secret-info-get", uri).matches(`"description":"Dated","rotation":"yearly","expiry":"2099-01-01T00:00:00Z".*"target":"unit-taker-0"`),
		tool("secret-set", uri, "--rotate", "never", "word=two"), tool("secret-revoke", uri, "-r", give, "--unit", taker),
	)
	s.script(taker, query("secret-get --peek", uri).fails(1, `denied|not allowed`))
	assert.NotContains(s.t, s.script(giver, query("secret-info-get", uri).matches(`"revision":2`))[0], "expiry", "a revision inherits no expiry")
	s.script(giver, tool("secret-set", uri, "--expire", "2s"))
	s.awaitPass(giver, "is told of the expiry", func(p pass) bool { return p.Hook == "hooks/secret-expired" && p.Secret == "dated" })
	s.script(giver, tool("secret-remove", uri))
}

func (s *suite) disk() {
	s.script(giver,
		tool(probe.Disk, "/run/probe-missing/file").fails(1, `no such file or directory`),
		tool(probe.Disk, "/run/probe-owned", "1").prints("true"),
		tool(probe.Disk, "/run/probe-owned", "1").prints("false"),
		tool(probe.Disk, "/run/probe-owned", "2").prints("true"),
	)
}

func (s *suite) subordinates() {
	s.DeploySubordinate("sub")
	s.Integrate("giver:juju-info", "sub:host")
	var principals []string
	for _, unit := range []string{"sub/0", "sub/1"} {
		seen := s.awaitPass(unit, "has joined", func(p pass) bool { return len(p.Hosts) > 0 })
		assert.Equal(s.t, []string{seen.Principal}, seen.Hosts, "the library shows a subordinate only its own principal")
		principals = append(principals, seen.Principal)
	}
	assert.ElementsMatch(s.t, []string{giver, follower}, principals)
	host := s.relationID("sub/0", "host")
	want := map[int]int{3: 1, 4: 2}[s.Major()]
	s.Eventually("Juju 4 lists every principal, and Juju 3 one", func() error {
		listed := s.script("sub/0", tool("relation-list -r", host).matches("giver"))[0]
		return expect(len(strings.Fields(listed)) == want, "it lists %q", listed)
	})
	s.RemoveRelation("giver:juju-info", "sub:host")
	s.awaitUnit("sub/0", Unit{})
	s.awaitUnit("sub/1", Unit{})
}
