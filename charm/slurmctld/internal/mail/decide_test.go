package mail

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/fact"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
	"github.com/muster-hpc/muster/lib/interfaces/smtp"
	"github.com/muster-hpc/muster/lib/juju"
)

func TestServerGetsDefaultsForWhatTheRelationLeavesOut(t *testing.T) {
	for _, test := range []struct {
		name  string
		given smtp.Server
		want  Server
	}{
		{"the host stands in for the domain", smtp.Server{Host: "mx", Port: 25},
			Server{Version: 1, Host: "mx", Port: 25, Security: "none", Domain: "mx", From: "slurm@mx"}},
		{"the sender is slurm at the domain", smtp.Server{Host: "mx", Port: 465, Security: "TLS", SkipVerify: "True", Domain: "example.org"},
			Server{Version: 1, Host: "mx", Port: 465, Security: "tls", SkipVerify: true, Domain: "example.org", From: "slurm@example.org"}},
		{"the relation's sender comes first", smtp.Server{Host: "mx", Port: 587, Security: "starttls", Sender: "hpc@example.org"},
			Server{Version: 1, Host: "mx", Port: 587, Security: "starttls", Domain: "mx", From: "hpc@example.org"}},
	} {
		t.Run(test.name, func(t *testing.T) {
			server, err := serverOf(test.given)
			require.NoError(t, err)
			assert.Equal(t, test.want, server)
		})
	}
}

func TestBadServerIsRefused(t *testing.T) {
	for _, test := range []struct {
		given   smtp.Server
		refusal string
	}{
		{smtp.Server{Host: "m x", Port: 25}, "not a host and a port"},
		{smtp.Server{Host: "mx"}, "not a host and a port"},
		{smtp.Server{Host: "mx", Port: 65536}, "not a host and a port"},
		{smtp.Server{Host: "mx", Port: 25, Security: "maybe"}, `transport_security is "maybe"`},
		{smtp.Server{Host: "mx", Port: 25, Sender: "a@mx\r\nBcc: b@mx"}, "not a sender's address"},
	} {
		_, err := serverOf(test.given)
		assert.ErrorContains(t, err, test.refusal)
	}
}

func TestMailStaysAsItIsWhileTheRelationCannotBeUsed(t *testing.T) {
	waiting := juju.Waiting("waiting for the mail server's password")
	set := func(server Server) step.Plan { return step.Plan{Final: []step.Step{SetServer{Server: server}}} }
	for _, test := range []struct {
		name         string
		server       fact.Of[Server]
		want         step.Plan
		sends, known bool
	}{
		{"a server gets the sender's name", fact.Known(Server{Host: "mx"}), set(Server{Host: "mx", FromName: "Slurm"}), true, true},
		{"without a relation the settings go", fact.Known(Server{}), set(Server{}), false, true},
		{"an incomplete relation is reported", fact.Failed[Server](waiting), step.Plan{Problems: []juju.Status{waiting}}, false, false},
		{"a failed read changes nothing", fact.Failed[Server](errors.New("cannot run relation-ids")), step.Plan{}, false, false},
	} {
		t.Run(test.name, func(t *testing.T) {
			f := Facts{Server: test.server, FromName: "Slurm"}
			assert.Equal(t, test.want, Decide(f))
			sends, err := f.Sends().Get()
			assert.Equal(t, test.sends, sends)
			assert.Equal(t, test.known, err == nil)
		})
	}
}
