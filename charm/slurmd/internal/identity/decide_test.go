package identity

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/charm/slurmd/internal/local"
)

func TestWhichNameANodeGets(t *testing.T) {
	badOption := errors.New("node-name: bad")
	for name, c := range map[string]struct {
		facts nameFacts
		want  Name
	}{
		"by default":              {nameFacts{}, Name{Node: "compute-3"}},
		"by hostname":             {nameFacts{Request: Request{ByHostname: true}, hostname: "r1n01"}, Name{Node: "r1n01", ByHostname: true}},
		"a hostname like its own": {nameFacts{Request: Request{ByHostname: true}, hostname: "compute-3"}, Name{Node: "compute-3"}},
		"a bad option":            {nameFacts{Request: Request{OptionErr: badOption}}, Name{Node: "compute-3", Unusable: badOption}},
		"joined, then by unit":    {nameFacts{Request: Request{Joined: "r1n01"}}, Name{Node: "r1n01", ByHostname: true}},
		"joined, then by host":    {nameFacts{Request: Request{Joined: "compute-3", ByHostname: true}}, Name{Node: "compute-3"}},
		"joined, then bad":        {nameFacts{Request: Request{Joined: "compute-3", OptionErr: badOption}}, Name{Node: "compute-3", Ignored: badOption}},
	} {
		c.facts.Unit = "compute/3"
		assert.Equal(t, c.want, decideName(c.facts), name)
	}
}

func TestNodeDoesNotJoinWithoutAGoodHostname(t *testing.T) {
	request := Request{Unit: "compute/3", ByHostname: true}
	for _, facts := range []nameFacts{{Request: request, hostname: "a b"}, {Request: request, hostnameErr: assert.AnError}} {
		name := decideName(facts)
		assert.ErrorContains(t, name.Unusable, "node-name: the hostname ")
		assert.Equal(t, "compute-3", name.Node)
	}
}

func TestWhenANameIsClaimedAndCheckedAtOnce(t *testing.T) {
	claimed := local.Claim{Node: "n1"}
	for name, c := range map[string]struct {
		registration     Registration
		before           local.Claim
		claims, bypasses bool
	}{
		"a name that cannot clash":   {Registration{Node: "n1"}, local.Claim{}, false, true},
		"a first claim":              {Registration{Node: "n1", MayClash: true}, local.Claim{}, true, true},
		"a name that once could":     {Registration{Node: "n1"}, claimed, true, false},
		"a reload registers again":   {Registration{Node: "n1", KeysChange: true}, claimed, true, true},
		"another node, same machine": {Registration{Node: "n2"}, claimed, true, true},
	} {
		assert.Equal(t, c.claims, c.registration.needsClaim(c.before), name)
		assert.Equal(t, c.bypasses, c.registration.mayBypassGate(c.before), name)
	}
}

func TestClaimRemembersTheLastAddressesOfOneNode(t *testing.T) {
	before := local.Claim{Node: "n1", Addresses: []string{"d", "c", "b", "a"}}
	assert.Equal(t, []string{"d", "c", "b", "a"}, Registration{Node: "n1", Address: "b"}.renew(before).Addresses)
	assert.Equal(t, []string{"e", "d", "c", "b"}, Registration{Node: "n1", Address: "e"}.renew(before).Addresses)
	assert.Equal(t, []string{"e"}, Registration{Node: "n2", Address: "e"}.renew(before).Addresses)
}

func TestAddressIsReadFromTheNodesLine(t *testing.T) {
	const slurmConf = "ClusterName=c\nNodeName=n[1-3] NodeAddr=192.0.2.1,192.0.2.2\n"
	for node, want := range map[string]string{"n1": "192.0.2.1", "n2": "192.0.2.2", "n3": "no address", "n4": "no address"} {
		assert.Equal(t, want, addressOf(slurmConf, node), node)
	}
}
