package mail

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	netmail "net/mail"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/fact"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/model"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
	"github.com/muster-hpc/muster/lib/interfaces/smtp"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/slurm"
)

// serverOf checks what the relation gives, and fills in the defaults. It leaves out the login.
func serverOf(given smtp.Server) (Server, error) {
	domain := cmp.Or(given.Domain, given.Host)
	server := Server{
		Version:    1,
		Host:       given.Host,
		Port:       given.Port,
		Security:   strings.ToLower(cmp.Or(given.Security, "none")),
		SkipVerify: strings.EqualFold(given.SkipVerify, "true"),
		Domain:     domain,
		From:       cmp.Or(given.Sender, "slurm@"+domain),
	}
	_, senderErr := netmail.ParseAddress(server.From)
	switch {
	case !model.IsHost(given.Host) || given.Port < 1 || given.Port > math.MaxUint16:
		return Server{}, fmt.Errorf("%.80q and %d are not a host and a port", given.Host, given.Port)
	case !slices.Contains([]string{"none", "starttls", "tls"}, server.Security):
		return Server{}, fmt.Errorf("transport_security is %.40q", given.Security)
	case senderErr != nil:
		return Server{}, fmt.Errorf("%.80q is not a sender's address", server.From)
	}
	return server, nil
}

// Sends reports whether slurmctld is to send mail.
func (f Facts) Sends() fact.Of[bool] {
	server, err := f.Server.Get()
	return fact.From(server != Server{}, err)
}

// Decide leaves the mailer as it is while the relation cannot be used.
func Decide(f Facts) step.Plan {
	var plan step.Plan
	server, err := f.Server.Get()
	if problem, isStatus := errors.AsType[juju.Status](err); isStatus {
		plan.Report(problem)
	}
	if err != nil {
		return plan
	}
	if server != (Server{}) {
		server.FromName = slurm.CleanReason(f.FromName)
	}
	plan.Finally(SetServer{Server: server})
	return plan
}
